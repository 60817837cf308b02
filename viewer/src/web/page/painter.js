// Draws frames with WebGL. `frame.rs` and `meshes.rs` have the layout of the bytes.

const VERTEX_SHADER = `
  attribute vec2 place, part;
  attribute vec4 colour;
  uniform vec2 size;
  varying vec2 texel;
  varying vec4 tint;
  void main() {
    gl_Position = vec4(2.0 * place.x / size.x - 1.0, 1.0 - 2.0 * place.y / size.y, 0.0, 1.0);
    texel = part;
    tint = colour;
  }`;
const FRAGMENT_SHADER = `
  precision highp float;
  uniform sampler2D picture;
  varying vec2 texel;
  varying vec4 tint;
  void main() { gl_FragColor = tint * texture2D(picture, texel); }`;
const WORDS_PER_VERTEX = 5;

/** @param {Uint8Array} bytes @returns {[Uint8Array, Uint8Array]} the part whose length they start with, and the rest */
function splitAtLength(bytes) {
  const end = 4 + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  return [bytes.subarray(4, end), bytes.subarray(end)];
}

/** @param {ArrayBuffer} message */
async function decodeFrame(message) {
  let [deflated, files] = splitAtLength(new Uint8Array(message));
  const inflating = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const [head, columns] = splitAtLength(new Uint8Array(await new Response(inflating).arrayBuffer()));
  const frame = JSON.parse(new TextDecoder().decode(head));
  const takeFile = (len) => {
    const file = new Blob([files.subarray(0, len)]);
    files = files.subarray(len);
    return file;
  };
  const asIs = { premultiplyAlpha: "none", colorSpaceConversion: "none" };
  const pictures = await Promise.all(frame.uploads.map(({ len }) => createImageBitmap(takeFile(len), asIs)));
  return { ...frame, columns, pictures, downloads: frame.downloads.map(([name, len]) => [name, takeFile(len)]) };
}

class Columns {
  offset = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** Fills every `stride`-th place of `out` from `first` on, with the next column's numbers times `unit`. */
  read(out, first, stride, unit) {
    for (let place = first, value = 0; place < out.length; place += stride) {
      // The numbers have more than the 32 bits that shifts work on.
      let code = 0;
      for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
        byte = this.bytes[this.offset++];
        code += (byte & 127) * weight;
      }
      value += code % 2 ? -(code + 1) / 2 : code / 2;
      out[place] = value * unit;
    }
  }
}

class Painter {
  meshes = new Map();
  textures = new Map();

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.gl = gl;
    const program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    ["place", "part", "colour"].forEach((name, number) => gl.bindAttribLocation(program, number, name));
    gl.linkProgram(program);
    gl.useProgram(program);
    this.size = gl.getUniformLocation(program, "size");
    gl.enable(gl.BLEND);
    gl.blendFuncSeparate(gl.ONE, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
  }

  /** @param {ImageBitmap} picture */
  upload({ id, at, is_smooth }, picture) {
    const { gl, textures } = this;
    if (!textures.has(id)) textures.set(id, gl.createTexture());
    gl.bindTexture(gl.TEXTURE_2D, textures.get(id));
    if (at) {
      gl.texSubImage2D(gl.TEXTURE_2D, 0, at[0], at[1], gl.RGBA, gl.UNSIGNED_BYTE, picture);
    } else {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture);
      const filter = is_smooth ? gl.LINEAR : gl.NEAREST;
      for (const name of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, name, filter);
      for (const name of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, name, gl.CLAMP_TO_EDGE);
    }
    picture.close();
  }

  /** @param {Columns} columns */
  addMesh({ id, vertices, indices }, columns) {
    const { gl } = this;
    const words = new Float32Array(WORDS_PER_VERTEX * vertices);
    const order = new Uint32Array(indices);
    [1 / 16, 1 / 16, 1 / 65536, 1 / 65536].forEach((unit, word) => columns.read(words, word, WORDS_PER_VERTEX, unit));
    columns.read(new Uint32Array(words.buffer), 4, WORDS_PER_VERTEX, 1);
    columns.read(order, 0, 1, 1);

    const layout = gl.createVertexArray();
    gl.bindVertexArray(layout);
    const buffers = [[gl.ARRAY_BUFFER, words], [gl.ELEMENT_ARRAY_BUFFER, order]].map(([kind, contents]) => {
      const buffer = gl.createBuffer();
      gl.bindBuffer(kind, buffer);
      gl.bufferData(kind, contents, gl.STATIC_DRAW);
      return buffer;
    });
    [[2, gl.FLOAT], [2, gl.FLOAT], [4, gl.UNSIGNED_BYTE]].forEach(([count, type], number) => {
      gl.enableVertexAttribArray(number);
      gl.vertexAttribPointer(number, count, type, type !== gl.FLOAT, 4 * WORDS_PER_VERTEX, 8 * number);
    });
    this.meshes.set(id, { layout, buffers, indices });
  }

  /** Frees all meshes and textures but these. */
  keepOnly(meshIds, textureIds) {
    const { gl, meshes, textures } = this;
    for (const [id, { layout, buffers }] of meshes) {
      if (meshIds.has(id)) continue;
      gl.deleteVertexArray(layout);
      buffers.forEach((buffer) => gl.deleteBuffer(buffer));
      meshes.delete(id);
    }
    for (const [id, texture] of textures) {
      if (textureIds.has(id)) continue;
      gl.deleteTexture(texture);
      textures.delete(id);
    }
  }

  paint(frame) {
    const { gl, gl: { canvas } } = this;
    const columns = new Columns(frame.columns);
    frame.uploads.forEach((upload, position) => this.upload(upload, frame.pictures[position]));
    frame.meshes.forEach((mesh) => this.addMesh(mesh, columns));

    const [width, height] = frame.pixels;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.uniform2f(this.size, width, height);
    gl.disable(gl.SCISSOR_TEST);
    gl.clearColor(...frame.background.map((part) => part / 255));
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.enable(gl.SCISSOR_TEST);
    const within = (value, limit) => Math.max(0, Math.min(value, limit));
    for (const [id, texture, edges] of frame.drawn) {
      const [left, top, right, bottom] = edges.map((edge, side) => within(edge, frame.pixels[side % 2]));
      if (right <= left || bottom <= top || !this.textures.has(texture)) continue;
      gl.scissor(left, height - bottom, right - left, bottom - top);
      gl.bindTexture(gl.TEXTURE_2D, this.textures.get(texture));
      gl.bindVertexArray(this.meshes.get(id).layout);
      gl.drawElements(gl.TRIANGLES, this.meshes.get(id).indices, gl.UNSIGNED_INT, 0);
    }
    this.keepOnly(new Set(frame.drawn.map(([id]) => id)), new Set(frame.textures));
  }
}

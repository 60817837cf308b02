//! A VNC client (RFC 6143) that asks for lossless Tight at TigerVNC's usual level, and reads only as much as tells where an update ends.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{bail, ensure};

use crate::relay::Relay;
use crate::script::{Client, Update};

const COPY_RECT: i32 = 1;
const TIGHT: i32 = 7;
const CURSOR: i32 = -239;
const LAST_RECT: i32 = -224;
const COMPRESSION_LEVEL_2: i32 = -254;
/// More than the ruler and the status bar together.
const LARGE_PIXELS: usize = 150_000;

pub struct Vnc(BufReader<TcpStream>);

impl Vnc {
    pub fn connect(relay: &Relay) -> anyhow::Result<Self> {
        let mut vnc = Self(BufReader::new(relay.stream()?));
        vnc.skip(12)?;
        vnc.send(b"RFB 003.008\n")?;
        let security_types = vnc.number::<1>()?;
        vnc.skip(security_types)?;
        vnc.send(&[1])?;
        ensure!(vnc.number::<4>()? == 0, "the VNC server wants a password");
        vnc.send(&[1])?;
        vnc.skip(20)?;
        let name_len = vnc.number::<4>()?;
        vnc.skip(name_len)?;
        let encodings = [TIGHT, COPY_RECT, CURSOR, LAST_RECT, COMPRESSION_LEVEL_2].map(i32::to_be_bytes);
        vnc.send(&[&[2, 0, 0, encodings.len() as u8], encodings.as_flattened()].concat())?;
        vnc.ask_for_update(false)?;
        Ok(vnc)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    fn skip(&mut self, len: usize) -> io::Result<()> {
        self.0.read_exact(&mut vec![0; len])
    }

    fn number<const LEN: usize>(&mut self) -> io::Result<usize> {
        let mut bytes = [0; LEN];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes.into_iter().fold(0, |number, byte| number << 8 | usize::from(byte)))
    }

    fn ask_for_update(&mut self, is_incremental: bool) -> io::Result<()> {
        self.send(&[&[3, is_incremental.into()], [0, 0, 1600, 900].map(u16::to_be_bytes).as_flattened()].concat())
    }

    fn skip_tight(&mut self, width: usize, height: usize) -> io::Result<()> {
        const FILL: usize = 8;
        const HAS_FILTER: usize = 4;
        const PALETTE: usize = 1;
        const SHORTEST_COMPRESSED: usize = 12;
        let (kind, mut line) = (self.number::<1>()? >> 4, 3 * width);
        if kind == FILL {
            return self.skip(3);
        }
        if kind & HAS_FILTER != 0 && self.number::<1>()? == PALETTE {
            let colours = self.number::<1>()? + 1;
            self.skip(3 * colours)?;
            line = if colours == 2 { width.div_ceil(8) } else { width };
        }
        if line * height < SHORTEST_COMPRESSED {
            return self.skip(line * height);
        }
        let mut len = 0;
        for shift in [0, 7, 14] {
            let byte = self.number::<1>()?;
            len |= if shift < 14 { byte & 0x7f } else { byte } << shift;
            if byte < 0x80 {
                break;
            }
        }
        self.skip(len)
    }
}

impl Client for Vnc {
    fn point_at(&mut self, place: [u16; 2]) -> anyhow::Result<()> {
        Ok(self.send(&[&[5, 0], place.map(u16::to_be_bytes).as_flattened()].concat())?)
    }

    fn press(&mut self, key: char) -> anyhow::Result<()> {
        Ok(self.send([1, 0].map(|is_down| [4, is_down, 0, 0, 0, 0, 0, key as u8]).as_flattened())?)
    }

    fn await_update(&mut self, patience: Duration) -> anyhow::Result<Option<Update>> {
        self.0.get_ref().set_read_timeout(Some(patience))?;
        if self.0.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return Ok(None);
        }
        self.0.get_ref().set_read_timeout(None)?;
        ensure!(self.number::<2>()? >> 8 == 0, "the VNC server has sent something other than an update");
        self.ask_for_update(true)?;
        let mut pixels = 0;
        for _ in 0..self.number::<2>()? {
            self.skip(4)?;
            let (width, height) = (self.number::<2>()?, self.number::<2>()?);
            match self.number::<4>()? as i32 {
                LAST_RECT => break,
                CURSOR => self.skip((4 * width + width.div_ceil(8)) * height)?,
                COPY_RECT => self.skip(4)?,
                TIGHT => self.skip_tight(width, height)?,
                other => bail!("the VNC server has used encoding {other}"),
            }
            pixels += width * height;
        }
        Ok(Some(Update { is_large: pixels >= LARGE_PIXELS, is_new_picture: false }))
    }
}

//! Talks to `view --web` as its page does, and draws nothing.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::relay::Relay;
use crate::script::{Client, Update};

pub struct Page(WebSocket<TcpStream>);

fn first_part(bytes: &[u8]) -> anyhow::Result<&[u8]> {
    let (len, rest) = bytes.split_first_chunk().context("a frame is too short")?;
    rest.get(..u32::from_le_bytes(*len) as usize).context("a frame is too short")
}

fn head_of(frame: &[u8]) -> anyhow::Result<Value> {
    let mut inflated = Vec::new();
    flate2::read::ZlibDecoder::new(first_part(frame)?).read_to_end(&mut inflated)?;
    Ok(serde_json::from_slice(first_part(&inflated)?)?)
}

fn nothing_held() -> Value {
    json!({"shift": false, "command": false, "alt": false})
}

impl Page {
    pub fn connect(relay: &Relay, path: &str) -> anyhow::Result<Self> {
        let mut request = format!("ws://localhost/{path}").into_client_request()?;
        request.headers_mut().insert("Origin", "http://localhost".parse()?);
        let mut page = Self(tungstenite::client(request, relay.stream()?)?.0);
        page.send(&json!({"type": "size", "pixels": [1600, 900], "density": 1}))?;
        Ok(page)
    }

    fn send(&mut self, message: &Value) -> anyhow::Result<()> {
        Ok(self.0.send(message.to_string().into())?)
    }
}

impl Client for Page {
    fn point_at(&mut self, place: [u16; 2]) -> anyhow::Result<()> {
        self.send(&json!({"type": "pointer", "at": place, "held": nothing_held()}))
    }

    fn press(&mut self, key: char) -> anyhow::Result<()> {
        [true, false].into_iter().try_for_each(|is_down| {
            self.send(&json!({"type": "key", "key": key, "code": "", "is_down": is_down, "is_repeat": false, "held": nothing_held()}))
        })
    }

    fn await_update(&mut self, patience: Duration) -> anyhow::Result<Option<Update>> {
        let deadline = Instant::now() + patience;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            self.0.get_ref().set_read_timeout(Some(left.max(Duration::from_millis(1))))?;
            match self.0.read() {
                Ok(Message::Binary(frame)) => {
                    self.send(&json!({"type": "drawn"}))?;
                    let head = head_of(&frame)?;
                    let list = |key: &str| head[key].as_array().into_iter().flatten();
                    // The first texture holds the fonts.
                    let is_new_picture = list("uploads").any(|upload| upload["id"] != 0);
                    let is_new = |drawn: &Value| list("meshes").any(|mesh| mesh["id"] == drawn[0]);
                    let is_large = is_new_picture || list("drawn").any(|drawn| drawn[1] != 0 && is_new(drawn));
                    return Ok(Some(Update { is_large, is_new_picture }));
                }
                Ok(_) => self.send(&json!({"type": "alive"}))?,
                Err(tungstenite::Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }
}

//! The WebSocket to one page. It has a thread for each direction, so a page that stalls holds up nothing else.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use socket2::Socket;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use super::input::{Input, Size};

/// The page answers each, so that both sides notice a tunnel that has died in silence.
pub const HEARTBEAT: Duration = Duration::from_secs(15);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 64 << 10;
const MOST_UNSENT: usize = 8;

pub struct Connection {
    pub socket: Socket,
    pub has_view: AtomicBool,
}

impl Connection {
    pub fn new(socket: Socket) -> Self {
        // It fails on a Unix socket, which holds nothing back anyway.
        let _ = socket.set_tcp_nodelay(true);
        Self { socket, has_view: AtomicBool::new(false) }
    }
}

pub enum Event {
    /// A page asks for the view.
    Connected(Link, Size),
    Input(Arc<Connection>, Input),
    Gone(Arc<Connection>),
    /// A frame may be due.
    Wake,
    Stop,
}

pub struct Link {
    connection: Arc<Connection>,
    outbox: Sender<Message>,
    /// Never has a message, and is closed once nothing more is sent.
    done: Receiver<()>,
}

impl Link {
    pub fn is(&self, connection: &Arc<Connection>) -> bool {
        Arc::ptr_eq(&self.connection, connection)
    }

    pub fn give_view(&self) {
        self.connection.has_view.store(true, Relaxed);
    }

    /// A page that takes nothing is cut off, and starts afresh when it comes back.
    pub fn send(&self, message: impl Into<Message>) {
        if self.outbox.try_send(message.into()).is_err() {
            let _ = self.connection.socket.shutdown(Shutdown::Both);
        }
    }

    /// Tells the page why it should not connect again, and waits up to `patience` for that to be sent.
    pub fn dismiss(self, reason: &str, patience: Duration) {
        self.send(reason);
        let done = self.done.clone();
        drop(self);
        let _ = done.recv_timeout(patience);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connection.has_view.store(false, Relaxed);
        self.send(Message::Close(None));
    }
}

/// The reading side must not write, as its bytes could land inside one of the other side's messages.
struct ReadOnly<'a>(&'a Socket);

impl Read for ReadOnly<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Write for ReadOnly<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn send_all(socket: &Socket, messages: Receiver<Message>) {
    let mut writer = WebSocket::from_raw_socket(socket, Role::Server, None);
    for message in messages {
        let is_last = message.is_close();
        if writer.send(message).is_err() || is_last {
            break;
        }
    }
    let _ = socket.shutdown(Shutdown::Both);
}

/// Passes on what the page sends, until it goes or sends anything else. It gets the view with its first size.
pub fn follow(connection: Arc<Connection>, unread: Vec<u8>, events: &Sender<Event>) -> io::Result<()> {
    connection.socket.set_read_timeout(Some(LONGEST_SILENCE))?;
    connection.socket.set_write_timeout(Some(LONGEST_SILENCE))?;
    let ((outbox, unsent), (sending, done)) = (crossbeam_channel::bounded(MOST_UNSENT), crossbeam_channel::bounded(0));
    let writing = connection.clone();
    std::thread::Builder::new().name("connection".into()).spawn(move || {
        send_all(&writing.socket, unsent);
        drop(sending);
    })?;
    let mut link = Some(Link { connection: connection.clone(), outbox: outbox.clone(), done });

    let limits =
        WebSocketConfig::default().max_message_size(Some(LONGEST_MESSAGE)).max_frame_size(Some(LONGEST_MESSAGE));
    let mut reader = WebSocket::from_partially_read(ReadOnly(&connection.socket), unread, Role::Server, Some(limits));
    loop {
        let input = match reader.read() {
            Ok(Message::Text(text)) => Input::parse(&text),
            Ok(Message::Ping(bytes)) if outbox.try_send(Message::Pong(bytes.clone())).is_ok() => continue,
            Ok(Message::Pong(_)) => continue,
            _ => None,
        };
        let event = match (input, link.take()) {
            (Some(Input::Size(size)), Some(link)) => Event::Connected(link, size),
            (Some(input), None) => Event::Input(connection.clone(), input),
            _ => break,
        };
        if events.send(event).is_err() {
            break;
        }
    }
    let _ = events.send(Event::Gone(connection));
    Ok(())
}

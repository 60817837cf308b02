//! Takes connections and answers their one HTTP request. Whoever lacks the token gets nothing, and cannot keep others out.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::Sender;
use httparse::Request;
use socket2::Socket;

use super::link::{self, Connection, Event};

const MOST_CONNECTIONS: usize = 32;
/// Proxies pass on their own cookies, which can be long.
const LONGEST_REQUEST: usize = 32 << 10;
const MOST_HEADERS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(10);

const PAGE: &str = concat!(
    include_str!("page/index.html"),
    "<script type=\"module\">\n",
    include_str!("page/painter.js"),
    include_str!("page/handover.js"),
    include_str!("page/input.js"),
    include_str!("page/link.js"),
    "</script>\n",
);
/// The page may reach its own server and nothing else, and its address goes nowhere.
const PAGE_HEADERS: &str = "Content-Type: text/html; charset=utf-8\r\n\
    Content-Security-Policy: default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
    img-src data:; connect-src 'self'; frame-ancestors 'self'\r\n\
    Referrer-Policy: no-referrer\r\n";

/// Never returns.
pub fn admit(listener: &Socket, token: Arc<str>, events: &Sender<Event>) {
    let mut open = VecDeque::<Weak<Connection>>::new();
    loop {
        let Ok((socket, _)) = listener.accept() else {
            // As when the process is out of descriptors.
            std::thread::sleep(Duration::from_millis(100));
            continue;
        };
        open.retain(|connection| connection.strong_count() > 0);
        // The oldest makes way, so that idle connections cannot lock the owner out.
        let is_spare = |connection: &Weak<Connection>| connection.upgrade().is_none_or(|it| !it.has_view.load(Relaxed));
        if open.len() >= MOST_CONNECTIONS
            && let Some(oldest) = open.iter().position(is_spare).and_then(|position| open.remove(position)?.upgrade())
        {
            let _ = oldest.socket.shutdown(Shutdown::Both);
        }
        let (connection, token, events) = (Arc::new(Connection::new(socket)), token.clone(), events.clone());
        open.push_back(Arc::downgrade(&connection));
        let _ =
            std::thread::Builder::new().name("connection".into()).spawn(move || answer(connection, &token, &events));
    }
}

fn answer(connection: Arc<Connection>, token: &str, events: &Sender<Event>) -> io::Result<()> {
    let mut socket = &connection.socket;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    let (mut bytes, mut len) = (vec![0; LONGEST_REQUEST], 0);
    loop {
        let read = socket.read(&mut bytes[len..])?;
        len += read;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = Request::new(&mut headers);
        match request.parse(&bytes[..len]) {
            Ok(httparse::Status::Partial) if read > 0 => continue,
            Ok(httparse::Status::Complete(end)) => match judge(&request, token) {
                Verdict::Page => return respond(socket, "200 OK", PAGE_HEADERS, PAGE),
                Verdict::Refused(reason) => return refuse(socket, "403 Forbidden", reason),
                Verdict::Upgrade(key) => {
                    let accepted = tungstenite::handshake::derive_accept_key(key);
                    let head = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket";
                    socket.write_all(format!("{head}\r\nSec-WebSocket-Accept: {accepted}\r\n\r\n").as_bytes())?;
                    return link::follow(connection, bytes[end..len].into(), events);
                }
            },
            _ => return refuse(socket, "400 Bad Request", "This is no HTTP request, or it is too long."),
        }
    }
}

enum Verdict<'a> {
    Page,
    /// With the client's key.
    Upgrade(&'a [u8]),
    Refused(&'static str),
}

fn judge<'a>(request: &Request<'_, 'a>, token: &str) -> Verdict<'a> {
    let header = |name: &str| request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name)).map(|it| it.value);
    let text = |name: &str| str::from_utf8(header(name)?).ok();
    // A proxy may leave its prefix in front.
    let path = request.path.and_then(|target| target.split('?').next()).unwrap_or_default();
    let shown = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    if request.method != Some("GET") || !constant_time_eq::constant_time_eq(shown.as_bytes(), token.as_bytes()) {
        return Verdict::Refused("Open the whole address that `rankline view --web` has printed.");
    }
    let Some(key) = header("Sec-WebSocket-Key") else { return Verdict::Page };
    // No page can set these headers, and a proxy that changes the first has put the browser's into the second.
    let mut hosts = [text("Host"), text("X-Forwarded-Host")].into_iter().flatten().flat_map(|list| list.split(','));
    match text("Origin").and_then(|origin| origin.split_once("://")) {
        Some((_, origin)) if hosts.any(|host| host.trim().eq_ignore_ascii_case(origin)) => Verdict::Upgrade(key),
        _ => Verdict::Refused("The request comes from another site's page."),
    }
}

fn refuse(socket: &Socket, status: &str, reason: &str) -> io::Result<()> {
    respond(socket, status, "Content-Type: text/plain; charset=utf-8\r\n", &format!("{reason}\n"))
}

fn respond(mut socket: &Socket, status: &str, headers: &str, body: &str) -> io::Result<()> {
    let usual = "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close";
    let len = body.len();
    socket.write_all(format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {len}\r\n{usual}\r\n\r\n{body}").as_bytes())
}

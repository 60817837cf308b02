//! What `view --web` serves to whom, as seen without a browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use rankline_test_support::{Run, Scratch};
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::running::WebViewer;
use crate::traces;
use crate::user::eventually;

fn connect(viewer: &WebViewer) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", viewer.port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

fn ask(mut stream: impl Read + Write, request: &str) -> String {
    let mut answer = Vec::new();
    let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_end(&mut answer));
    String::from_utf8_lossy(&answer).into()
}

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

fn upgrade(viewer: &WebViewer, token: &str, headers: &[(&'static str, &str)]) -> Option<WebSocket<TcpStream>> {
    let mut request = format!("ws://localhost:9/{token}/").into_client_request().unwrap();
    headers.iter().for_each(|&(name, value)| drop(request.headers_mut().insert(name, value.parse().unwrap())));
    Some(tungstenite::client(request, connect(viewer)).ok()?.0)
}

fn page(viewer: &WebViewer) -> WebSocket<TcpStream> {
    upgrade(viewer, &viewer.token, &[("Origin", "http://localhost:9")]).unwrap()
}

fn size(pixels: [u32; 2], density: f32) -> Value {
    json!({"type": "size", "pixels": pixels, "density": density})
}

fn send(page: &mut WebSocket<TcpStream>, message: &Value) {
    page.send(message.to_string().into()).unwrap();
}

/// Reads on until the server says something other than a frame or a heartbeat, or closes.
fn last_word(page: &mut WebSocket<TcpStream>) -> Option<String> {
    loop {
        match page.read() {
            Ok(Message::Text(text)) if text != "alive" => return Some(text.to_string()),
            Ok(Message::Text(_) | Message::Binary(_)) => drop(page.send(r#"{"type": "drawn"}"#.into())),
            Err(tungstenite::Error::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {
                panic!("it is silent")
            }
            _ => return None,
        }
    }
}

#[test]
fn nothing_is_served_without_the_token_or_to_another_site() {
    let scratch = Scratch::default();
    let viewer = WebViewer::start(&scratch, &[]);
    let token = &viewer.token;
    assert!(token.len() == 32 && *token != WebViewer::start(&Scratch::default(), &[]).token);
    eventually("the tunnel was named", || {
        fs::read_to_string(scratch.path("said"))
            .unwrap()
            .contains(&format!("ssh -N -L {0}:127.0.0.1:{0} ", viewer.port))
    });
    let listening = fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(listening.contains(&format!("0100007F:{:04X} 00000000:0000 0A", viewer.port)), "{listening}");

    for path in [format!("/{token}/"), format!("/{token}"), format!("/user/ada/proxy/1/{token}/?from=hub")] {
        let answer = ask(connect(&viewer), &get(&path));
        assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("<canvas>") && !answer.contains(token));
    }
    let paths = ["/".into(), format!("/{}/", &token[1..]), format!("/{token}0/"), format!("/{token}/../x")];
    for request in paths.map(|path| get(&path)).into_iter().chain([get(&format!("/{token}/")).replace("GET", "PUT")]) {
        let answer = ask(connect(&viewer), &request);
        assert!(answer.starts_with("HTTP/1.1 403") && !answer.contains("<canvas>"), "{request}");
    }
    for request in ["\0\x01\x02\r\n\r\n".into(), get(&format!("/{}/{token}/", "a".repeat(100_000)))] {
        assert!(!ask(connect(&viewer), &request).contains("200 OK"));
    }

    assert!(upgrade(&viewer, "0", &[("Origin", "http://localhost:9")]).is_none());
    assert!(upgrade(&viewer, token, &[]).is_none());
    for origin in ["null", "http://localhost:90", "http://localhost:9.example", "https://hub.example"] {
        assert!(upgrade(&viewer, token, &[("Origin", origin)]).is_none(), "{origin}");
    }
    assert!(
        upgrade(&viewer, token, &[("Origin", "https://hub.example"), ("X-Forwarded-Host", "hub.example")]).is_some()
    );
}

#[test]
fn bad_messages_and_idle_connections_leave_the_open_view_alone() {
    let scratch = Scratch::default();
    traces::solver(&scratch, "run.rankline", 400);
    let mut viewer = WebViewer::start(&scratch, &["run.rankline"]);
    let mut first = page(&viewer);
    send(&mut first, &size([800, 600], 1.0));
    assert!(first.read().unwrap().is_binary());
    send(&mut first, &json!({"type": "drawn"}));

    let idle: Vec<_> = (0..200).map(|_| connect(&viewer)).collect();
    assert_eq!(ask(&idle[0], ""), "");
    let bad = [size([0, 1], 1.0), size([100_000, 600], 1.0), size([800, 600], 0.0), json!({"type": "copy"}), json!([])];
    let others = ["{".into(), " ".repeat(1 << 20).into(), vec![0; 8].into()];
    for message in bad.iter().map(|value| Message::from(value.to_string())).chain(others) {
        let mut other = page(&viewer);
        let _ = other.send(message);
        assert_eq!(last_word(&mut other), None);
    }
    viewer.process.signal("HUP");

    let mut second = page(&viewer);
    send(&mut second, &size([1, 1], 10.0));
    assert_eq!(last_word(&mut first).as_deref(), Some("replaced"));
    let held = json!({"shift": false, "command": false, "alt": true});
    send(
        &mut second,
        &json!({"type": "key", "key": "œ", "code": "KeyQ", "is_down": true, "is_repeat": false, "held": held}),
    );
    assert_eq!(last_word(&mut second).as_deref(), Some("ended"));
    assert!(viewer.process.0.wait().unwrap().success());
}

#[test]
fn a_socket_is_its_owners_alone_and_replaces_no_file() {
    let scratch = Scratch::default();
    let path = scratch.path("view.sock");
    fs::write(&path, "notes").unwrap();
    assert!(scratch.rankline(["view", "--web", "--socket", "view.sock"]).fail().contains("view.sock"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "notes");

    // As a server that was killed leaves it.
    fs::remove_file(&path).unwrap();
    drop(UnixListener::bind(&path).unwrap());
    eventually("no child of another test held it", || UnixStream::connect(&path).is_err());
    let viewer = WebViewer::start(&scratch, &["--socket", "view.sock"]);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    scratch.rankline(["view", "--web", "--socket", "view.sock"]).fail();
    assert!(ask(UnixStream::connect(&path).unwrap(), &get(&format!("/{}/", viewer.token))).contains("<canvas>"));
    assert!(ask(UnixStream::connect(&path).unwrap(), &get("/")).starts_with("HTTP/1.1 403"));
    drop(viewer);
    assert!(!path.exists());
}

#[test]
fn it_ends_when_nobody_comes_and_says_in_the_terminal_what_is_wrong() {
    let scratch = Scratch::default();
    fs::write(scratch.path("notes.c"), "int main;").unwrap();
    assert!(scratch.rankline(["view", "--web", "notes.c"]).fail().contains("notes.c"));
    assert!(scratch.rankline(["view", "--web", "--idle-limit", "0"]).fail().contains("--idle-limit"));
    let said = scratch.rankline(["view", "--web", "--idle-limit", "1s"]).succeed().stderr;
    assert!(said.contains("No browser was connected for 1 second"), "{said}");
    let viewer = WebViewer::start(&scratch, &[]);
    let port = viewer.port.to_string();
    assert!(scratch.rankline(["view", "--web", "--port", &port]).fail().contains(&format!("port {port}")));
}

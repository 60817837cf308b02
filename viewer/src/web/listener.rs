//! Where the server listens: on loopback, or on a Unix socket that only its owner can open.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Mode;
use socket2::Socket;

/// The user's own machine needs a port for a Unix socket too, and any will do.
const PORT_FOR_A_SOCKET: u16 = 8642;

pub enum Endpoint {
    /// 0 for any that is free.
    Port(u16),
    Socket(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum NoServer {
    #[error("cannot listen on port {0}: {1}; choose another with --port, or leave that out")]
    Port(u16, io::Error),
    #[error("cannot listen on {0}: {1}; choose a short new name in a folder of your own")]
    Socket(PathBuf, io::Error),
    #[error("the system gives no random numbers for the token: {0}")]
    Random(getrandom::Error),
}

pub struct Listener {
    pub socket: Arc<Socket>,
    pub port: u16,
    path: Option<PathBuf>,
}

/// As one that a killed server has left.
fn is_dead_socket(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

fn bind_privately(path: &Path) -> io::Result<UnixListener> {
    if is_dead_socket(path) {
        std::fs::remove_file(path)?;
    }
    // A change of mode afterwards would leave a moment in which anyone can connect.
    let usual = rustix::process::umask(!(Mode::RUSR | Mode::WUSR));
    let listener = UnixListener::bind(path);
    rustix::process::umask(usual);
    listener
}

impl Listener {
    pub fn new(endpoint: Endpoint) -> Result<Self, NoServer> {
        match endpoint {
            Endpoint::Port(wanted) => Self::on_port(wanted).map_err(|error| NoServer::Port(wanted, error)),
            Endpoint::Socket(path) => Self::on_socket(&path).map_err(|error| NoServer::Socket(path, error)),
        }
    }

    fn on_port(wanted: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?;
        Ok(Self { port: listener.local_addr()?.port(), socket: Arc::new(listener.into()), path: None })
    }

    fn on_socket(path: &Path) -> io::Result<Self> {
        let whole = std::path::absolute(path)?;
        Ok(Self { socket: Arc::new(bind_privately(&whole)?.into()), port: PORT_FOR_A_SOCKET, path: Some(whole) })
    }

    pub fn forwarding(&self) -> String {
        match &self.path {
            Some(path) => format!("{}:{}", self.port, path.display()),
            None => format!("{0}:127.0.0.1:{0}", self.port),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.path.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}

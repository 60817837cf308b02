//! How the processes of a run tell `record` on their host that they record, or why they do not.
//!
//! They send datagrams to an abstract socket, which needs no file and is reached from inside a container too. Nobody
//! waits for one, and one that is lost only costs a reason.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::random_id;

const SECRET_LEN: usize = size_of::<u64>();
const LONGEST: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has a shard, or MPI has given it a rank.
    Recording,
    /// It has told the user why something is not recorded.
    Explained,
    /// It has started the named program without the tracer in `LD_PRELOAD`.
    PreloadDropped,
    /// It has started the named program where the tracer's file cannot be read.
    TracerHidden,
    /// `MPI_Init` went to stand-ins in the named library.
    StandIns,
    /// It has entered `MPI_Init`.
    StartingMpi,
    /// Its C library is too old for the tracer, with both versions.
    OldGlibc,
    /// It has printed this warning, which the trace holds too.
    Warned,
}

const KINDS: [Progress; 8] = [
    Progress::Recording,
    Progress::Explained,
    Progress::PreloadDropped,
    Progress::TracerHidden,
    Progress::StandIns,
    Progress::StartingMpi,
    Progress::OldGlibc,
    Progress::Warned,
];

/// Every user of a host can list the name. Only the run knows the secret.
pub struct Address {
    socket: SocketAddr,
    secret: [u8; SECRET_LEN],
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, secret) = text.split_once('.')?;
        let secret = u64::from_str_radix(secret, 16).ok()?.to_le_bytes();
        Some(Self { socket: SocketAddr::from_abstract_name(format!("rankline-{name}")).ok()?, secret })
    }

    /// It neither blocks nor allocates, so it may be called after `vfork`.
    pub fn send(&self, progress: Progress, name: &[u8]) {
        let (mut message, len) = ([0; LONGEST], LONGEST.min(SECRET_LEN + 1 + name.len()));
        message[..SECRET_LEN].copy_from_slice(&self.secret);
        message[SECRET_LEN] = progress as u8;
        message[SECRET_LEN + 1..len].copy_from_slice(&name[..len - SECRET_LEN - 1]);
        let _ = UnixDatagram::unbound().and_then(|socket| {
            socket.set_nonblocking(true).and_then(|()| socket.send_to_addr(&message[..len], &self.socket))
        });
    }
}

pub struct Listener {
    socket: UnixDatagram,
    secret: [u8; SECRET_LEN],
    /// For [`Address::parse`].
    pub address: String,
}

impl Listener {
    pub fn new() -> io::Result<Self> {
        let address = format!("{:x}.{:x}", random_id(), random_id());
        let Address { socket, secret } = Address::parse(&address).ok_or(io::ErrorKind::InvalidInput)?;
        let socket = UnixDatagram::bind_addr(&socket)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, secret, address })
    }

    /// What has arrived since the last time.
    pub fn news(&self) -> Vec<(Progress, String)> {
        /// More than the kernel queues, so a stranger who keeps sending holds nobody up.
        const MOST: usize = 1024;
        let mut message = [0; LONGEST];
        let receive =
            || {
                let len = self.socket.recv(&mut message).ok()?;
                let parts = message[..len].strip_prefix(&self.secret).and_then(<[u8]>::split_first);
                Some(parts.and_then(|(&kind, name)| {
                    Some((*KINDS.get(usize::from(kind))?, String::from_utf8_lossy(name).into()))
                }))
            };
        std::iter::from_fn(receive).take(MOST).flatten().collect()
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_messages_with_the_secret_arrive_and_long_names_are_cut() {
        let listener = Listener::new().unwrap();
        let name = listener.address.split('.').next().unwrap();
        Address::parse(&format!("{name}.1")).unwrap().send(Progress::Recording, b"");
        Address::parse(&listener.address).unwrap().send(Progress::TracerHidden, &[b'a'; 9000]);
        assert_eq!(listener.news(), [(Progress::TracerHidden, "a".repeat(503))]);
    }
}

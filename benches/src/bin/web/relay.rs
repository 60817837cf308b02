//! A link of 10 Mbit/s whose round trip takes 40 ms.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const TIME_PER_BYTE: Duration = Duration::from_nanos(800);
const ONE_WAY: Duration = Duration::from_millis(20);
const PACKET_BYTES: usize = 1460;
/// Twice what a round trip holds.
const PACKETS_UNDER_WAY: usize = 70;

pub struct Relay {
    near: TcpStream,
    to_client: Arc<AtomicU64>,
}

fn carry(mut from: TcpStream, mut to: TcpStream, count: Arc<AtomicU64>) {
    let (line, arrivals) = mpsc::sync_channel::<(Instant, Vec<u8>)>(PACKETS_UNDER_WAY);
    std::thread::spawn(move || {
        let (mut packet, mut is_free_at) = ([0; PACKET_BYTES], Instant::now());
        while let Ok(len @ 1..) = from.read(&mut packet) {
            count.fetch_add(len as u64, Relaxed);
            is_free_at = is_free_at.max(Instant::now()) + TIME_PER_BYTE * len as u32;
            let _ = line.send((is_free_at + ONE_WAY, packet[..len].into()));
        }
    });
    std::thread::spawn(move || {
        arrivals.into_iter().try_for_each(|(due, packet)| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&packet)
        })
    });
}

impl Relay {
    pub fn to(port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (near, far) = (TcpStream::connect(listener.local_addr()?)?, TcpStream::connect(("127.0.0.1", port))?);
        let (middle, to_client) = (listener.accept()?.0, Arc::<AtomicU64>::default());
        [&near, &middle, &far].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        carry(middle.try_clone()?, far.try_clone()?, Arc::default());
        carry(far, middle, to_client.clone());
        Ok(Self { near, to_client })
    }

    pub fn stream(&self) -> io::Result<TcpStream> {
        self.near.try_clone()
    }

    /// From the server so far.
    pub fn bytes(&self) -> u64 {
        self.to_client.load(Relaxed)
    }
}

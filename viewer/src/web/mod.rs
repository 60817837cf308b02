//! The viewer in a browser. egui runs here, and the page draws its meshes and sends the input back.

mod frame;
mod gate;
mod input;
mod link;
mod listener;
mod meshes;
mod session;
mod textures;

use std::time::Duration;

use self::listener::Listener;
pub use self::listener::{Endpoint, NoServer};
use self::session::Session;
pub use self::session::{Ending, Stopper};
use crate::Options;

pub struct Server {
    listener: Listener,
    token: String,
    session: Session,
}

impl Server {
    pub fn new(endpoint: Endpoint, options: Options) -> Result<Self, NoServer> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(NoServer::Random)?;
        let token = format!("{:032x}", u128::from_le_bytes(random));
        Ok(Self { listener: Listener::new(endpoint)?, token, session: Session::new(options) })
    }

    /// What to open at the near end of the tunnel. The token is a part of the path, as Jupyter takes `?token=` for its own.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.listener.port, self.token)
    }

    /// The argument of `ssh -L`.
    pub fn forwarding(&self) -> String {
        self.listener.forwarding()
    }

    pub fn stopper(&self) -> Stopper {
        self.session.stopper()
    }

    /// Serves until the user quits, or until nobody has been connected for `patience`.
    pub fn run(self, patience: Duration) -> Ending {
        let (socket, token, events) = (self.listener.socket.clone(), self.token, self.session.events());
        std::thread::spawn(move || gate::admit(&socket, token.into(), &events));
        self.session.run(patience)
    }
}

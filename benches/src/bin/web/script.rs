//! Zooms and pans with the keys, which move both viewers exactly alike.

use std::fmt;
use std::time::{Duration, Instant};

use crate::relay::Relay;

const STEPS: usize = 60;
/// Of each round: from the whole run down, with pans between.
const KEYS: &str = "wwwdwwwawwwdwwwawww0";
const REST: Duration = Duration::from_millis(400);

pub struct Update {
    /// It changes the timeline, if only by moving or stretching the last picture.
    pub is_large: bool,
    /// It brings a picture that has been drawn for the new view. VNC cannot tell.
    pub is_new_picture: bool,
}

pub trait Client {
    fn point_at(&mut self, place: [u16; 2]) -> anyhow::Result<()>;
    fn press(&mut self, key: char) -> anyhow::Result<()>;
    fn await_update(&mut self, patience: Duration) -> anyhow::Result<Option<Update>>;
}

#[derive(Default)]
pub struct Figures {
    changes: Vec<Duration>,
    new_pictures: Vec<Duration>,
    pub bytes: u64,
}

pub fn await_rest(client: &mut impl Client, rest: Duration) -> anyhow::Result<()> {
    while client.await_update(rest)?.is_some() {}
    Ok(())
}

pub fn run(client: &mut impl Client, relay: &Relay) -> anyhow::Result<Figures> {
    await_rest(client, Duration::from_secs(3))?;
    let (mut random, mut figures, bytes_before) = (fastrand::Rng::with_seed(6), Figures::default(), relay.bytes());
    for (step, key) in KEYS.chars().cycle().take(STEPS).enumerate() {
        if step.is_multiple_of(KEYS.len()) {
            client.point_at([random.u16(400..900), random.u16(200..400)])?;
            await_rest(client, 2 * REST)?;
        }
        let (pressed, mut change, mut new_picture) = (Instant::now(), None, None);
        client.press(key)?;
        while let Some(update) = client.await_update(if change.is_some() { REST } else { 10 * REST })? {
            change = change.or(update.is_large.then(|| pressed.elapsed()));
            new_picture = new_picture.or(update.is_new_picture.then(|| pressed.elapsed()));
        }
        // Deep inside one call, a zoom leaves the picture as it is.
        figures.changes.extend(change);
        figures.new_pictures.extend(new_picture);
    }
    Ok(Figures { bytes: relay.bytes() - bytes_before, ..figures })
}

impl fmt::Display for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.0} kB a step", self.bytes as f64 / 1e3 / STEPS as f64)?;
        for (name, times) in [("changed picture", &self.changes), ("new picture", &self.new_pictures)] {
            let mut sorted: Vec<u128> = times.iter().map(Duration::as_millis).collect();
            sorted.sort_unstable();
            if let Some(last) = sorted.len().checked_sub(1) {
                write!(
                    formatter,
                    "; {name} in {} steps, {} ms at the 95th percentile, median {}",
                    sorted.len(),
                    sorted[last * 95 / 100],
                    sorted[last / 2]
                )?;
            }
        }
        Ok(())
    }
}

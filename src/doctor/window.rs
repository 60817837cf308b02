//! Whether `rankline view` can open its window, found out without opening one.

use super::Answer;

pub fn examine() -> Answer {
    match display() {
        Ok(display) => Answer::Yes(format!("display {display}; over `ssh -X`, `rankline view --web` is quicker")),
        Err(cause) if cfg!(feature = "window") => {
            Answer::No(format!("{cause}; `rankline view --web` shows the viewer in your browser, and needs none"))
        }
        Err(cause) => Answer::No(format!("{cause}; `rankline render` and `rankline report --html` need none")),
    }
}

#[cfg(not(feature = "window"))]
fn display() -> Result<String, String> {
    Err("this rankline was built without its window".into())
}

#[cfg(feature = "window")]
fn display() -> Result<String, String> {
    use x11rb::connection::RequestConnection;

    const EXTENSIONS: [&str; 3] = ["RANDR", "XInputExtension", "XKEYBOARD"];
    /// Of each group, one will do.
    const LIBRARIES: [&[&str]; 5] = [
        &["libX11-xcb.so.1"],
        &["libXcursor.so.1"],
        &["libXi.so.6"],
        &["libxkbcommon-x11.so.0"],
        &["libGL.so.1", "libEGL.so.1"],
    ];

    let display = std::env::var("DISPLAY").unwrap_or_default();
    if display.is_empty() {
        return Err("DISPLAY is not set".into());
    }
    let (server, _) =
        x11rb::connect(None).map_err(|error| format!("the display {display} does not answer: {error}"))?;
    if let Some(name) = EXTENSIONS.into_iter().find(|name| !matches!(server.extension_information(name), Ok(Some(_)))) {
        return Err(format!("the X server at {display} lacks the {name} extension"));
    }
    match LIBRARIES.into_iter().find(|names| names.iter().all(|name| super::load(name).is_err())) {
        Some(names) => Err(format!("{} is not installed", names.join(" or "))),
        None => Ok(display),
    }
}

//! What a viewer in a browser hands to the user's own machine, where the window would write a file.

pub struct Download {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Handover {
    pub downloads: Vec<Download>,
    /// The text that has just been copied is a table, which can be had as a file of this name.
    pub table_name: Option<String>,
}

//! `rankline dump --json`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Number;

/// One line: an event of one thread.
#[derive(Serialize, JsonSchema)]
pub struct Line<'a> {
    pub time_ns: u64,
    pub rank: u32,
    pub thread: u32,
    #[serde(flatten)]
    pub event: Event<'a>,
}

/// Ids of 64 bits are hexadecimal text, as JSON readers round large numbers. A null peer or tag is a wildcard.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Enter {
        region: &'a str,
        site: Option<String>,
    },
    Leave {
        region: &'a str,
    },
    Send {
        peer: u32,
        tag: u32,
        bytes: u64,
        comm: String,
        mode: &'a str,
        request: Option<String>,
    },
    ReceivePost {
        peer: Option<u32>,
        tag: Option<u32>,
        comm: String,
        request: Option<String>,
    },
    Receive {
        peer: u32,
        tag: u32,
        bytes: u64,
        comm: String,
        request: Option<String>,
    },
    RequestComplete {
        request: String,
    },
    RequestCancelled {
        request: String,
    },
    Probe {
        peer: Option<u32>,
        tag: Option<u32>,
        comm: String,
    },
    CollectiveBegin {
        op: &'a str,
        comm: String,
        root: Option<u32>,
        request: Option<String>,
    },
    CollectiveEnd {
        op: &'a str,
        comm: String,
        root: Option<u32>,
        sent: u64,
        received: u64,
        request: Option<String>,
    },
    Recording {
        on: bool,
    },
    /// The events from here to `gap_end` are lost.
    GapBegin,
    GapEnd,
    UnrecordedCalls {
        region: &'a str,
        calls: u64,
        reason: &'a str,
    },
    NestingRepaired {
        region: &'a str,
    },
    Marker {
        text: &'a str,
    },
    Counter {
        counter: &'a str,
        value: Option<Number>,
    },
    Sample {
        function: &'a str,
        site: Option<String>,
        nanos: u64,
        callers: Vec<&'a str>,
    },
    Fork {
        threads: u32,
    },
    Join,
    TeamBegin {
        master: u32,
        level: u32,
        size: u32,
        index: u32,
    },
    TeamEnd {
        master: u32,
        level: u32,
    },
    LockAcquired {
        lock: String,
    },
    LockReleased {
        lock: String,
    },
    TaskCreate {
        task: String,
    },
    TaskSwitch {
        task: String,
    },
    TaskComplete {
        task: String,
    },
    RmaTransfer {
        op: &'a str,
        window: String,
        target: u32,
        sent: u64,
        received: u64,
        request: Option<String>,
    },
    RmaSync {
        op: &'a str,
        window: String,
        target: Option<u32>,
    },
    IoBegin {
        op: &'a str,
        file: &'a str,
        bytes: u64,
        collective: bool,
        request: Option<String>,
    },
    IoEnd {
        op: &'a str,
        file: &'a str,
        bytes: u64,
        offset: Option<u64>,
        request: Option<String>,
    },
    Blocked {
        site: Option<String>,
        nanos: u64,
    },
    /// The kernel or copy that has just begun was queued by this thread, in the call that it entered `ago_ns` earlier.
    Launched {
        by_thread: u32,
        ago_ns: u64,
    },
    Copied {
        direction: &'a str,
        bytes: u64,
    },
    /// The call that is about to end waited for this stream only, and for what that had been given `ago_ns` earlier.
    Awaited {
        stream: u64,
        ago_ns: u64,
    },
}

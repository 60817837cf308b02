//! The regions that a thread has open, other than MPI calls. A `Leave` is recorded exactly if its `Enter` was.

use rankline_trace_format::{Event, FileId, IoOp, RegionId, Role, SiteId, Template, Ticks};

use super::definitions::Region;
use super::recorder::Recorder;

#[derive(Clone, Copy)]
pub struct Frame {
    pub region: RegionId,
    pub is_recorded: bool,
    pub entered: Ticks,
    pub opener: Opener,
    /// The stack pointer of an instrumented function or a file call, or 0.
    pub stack: usize,
}

/// What the matching end will name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opener {
    /// A function or a named region, by its place in the thread's table.
    OwnCode(u32),
    /// With the template of its `Leave`.
    OpenMp(Role, Option<Template>),
    FileCall(IoOp, FileId),
    DeviceCall,
}

impl Frame {
    #[inline(always)]
    pub fn has_role(&self, role: Role) -> bool {
        matches!(self.opener, Opener::OpenMp(own, _) if own == role)
    }

    #[inline(always)]
    pub fn leave_template(&self) -> Option<Template> {
        if let Opener::OpenMp(_, template) = self.opener { template } else { None }
    }
}

impl Recorder {
    #[inline(always)]
    pub fn enter_construct(&mut self, region: Region, role: Role, site: Option<SiteId>, tick: Ticks) {
        let is_recorded = self.is_recording() && !region.is_excluded;
        let (region, mut leave) = (region.id, None);
        // The events of tasks and locks have no templates, and the writer is slow to change between the two kinds.
        let stands_alone = matches!(
            role,
            Role::Parallel
                | Role::Loop
                | Role::Sections
                | Role::Single
                | Role::Master
                | Role::Barrier
                | Role::ImplicitBarrier
        );
        if is_recorded && stands_alone {
            leave = self.record_start(tick, Event::Enter { region, site });
        } else if is_recorded {
            self.record(tick, Event::Enter { region, site });
        }
        self.frames.push(Frame { region, is_recorded, entered: tick, opener: Opener::OpenMp(role, leave), stack: 0 });
    }

    /// Leaves the innermost construct with this role, and whatever was left open inside it.
    #[inline(always)]
    pub fn leave_construct(&mut self, role: Role, tick: Ticks) {
        if let Some(frame) = self.take_construct(role, tick).filter(|frame| frame.is_recorded) {
            self.record_as(tick, frame.leave_template(), Event::Leave { region: frame.region });
        }
    }

    /// [`Self::leave_construct`] without the construct's own `Leave`.
    #[inline(always)]
    pub fn take_construct(&mut self, role: Role, tick: Ticks) -> Option<Frame> {
        self.uncover_construct(role, tick)?;
        self.frames.pop()
    }

    /// Makes the innermost construct with this role the top frame. The search stays within the current team.
    #[inline(always)]
    pub fn uncover_construct(&mut self, role: Role, tick: Ticks) -> Option<Frame> {
        let ends_search = |frame: &Frame| frame.has_role(role) || frame.has_role(Role::Parallel);
        let position = self.frames.iter().rposition(ends_search)?;
        let frame = Some(self.frames[position]).filter(|frame| frame.has_role(role))?;
        if position + 1 < self.frames.len() {
            self.leave_frames_above(position + 1, tick);
        }
        Some(frame)
    }

    /// Closes the functions that an exception or a jump has left, as the thread goes on with its stack at `stack`.
    pub fn unwind_to(&mut self, stack: usize, tick: Ticks) {
        let is_team = |frame: &Frame| frame.has_role(Role::Parallel);
        let first = self.frames.iter().rposition(is_team).unwrap_or(0);
        let frames = &self.frames[first..];
        // An inlined function has its caller's stack pointer. It is known to have been left once it is there twice.
        let is_repeated = |position: usize| {
            let Frame { region, stack: own, .. } = frames[position];
            own == stack && frames[position + 1..].iter().any(|later| (later.region, later.stack) == (region, own))
        };
        let is_left = |&position: &usize| (1..stack).contains(&frames[position].stack) || is_repeated(position);
        if let Some(position) = (0..frames.len()).find(is_left) {
            self.excess_depth = 0;
            while self.frames.len() > first + position {
                if let Some(Frame { region, is_recorded: true, .. }) = self.frames.pop() {
                    self.record(tick, Event::Leave { region });
                }
            }
        }
    }

    /// Closes frames that the program did not close, until `depth` are left.
    #[cold]
    pub fn leave_frames_above(&mut self, depth: usize, tick: Ticks) {
        self.excess_depth = 0;
        while self.frames.len() > depth {
            if let Some(Frame { region, is_recorded: true, opener, .. }) = self.frames.pop() {
                // Cancellation and `break` skip the ends of OpenMP constructs, which is no fault of the program.
                if let Opener::OwnCode(_) = opener {
                    self.record(tick, Event::NestingRepaired { region });
                }
                self.record(tick, Event::Leave { region });
            }
        }
    }
}

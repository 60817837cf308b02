//! Tasks in libgomp. The runtime copies a block of data for each task and later calls the body with the copy, so a
//! header is put in front of the block to say which task it is.

use std::alloc::{GlobalAlloc, Layout, System};

use rankline_trace_format::{Event, TaskId};

use super::Construct;
use super::gomp::Body;
use super::runtime::{Runtime, handled_by};
use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::clock;
use crate::core::definitions::Region;

const FLAG_REDUCTION: i32 = 1 << 12;
const FLAG_DETACH: i32 = 1 << 13;
/// Blocks up to this size are assembled on the stack, as most tasks are small and many.
const SMALL_BLOCK: usize = 256;

type Copier = extern "C-unwind" fn(*mut u8, *const u8);

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    /// The runtime takes these for the start of the program's data. It writes a detached task's event into the first,
    /// writes a taskloop's bounds into the first two, and reads its reductions from the third.
    mirror: [usize; 3],
    /// How many of them the program's data has to get back.
    written_words: usize,
    body: Body,
    /// The program's constructor for the copy, and what it copies from.
    copier: Option<Copier>,
    original: *mut u8,
    data_offset: usize,
    /// A taskloop's tasks are numbered as they start.
    task: Option<TaskId>,
    region: Region,
}

impl Header {
    /// # Safety
    /// `data` must be the program's block.
    unsafe fn pass_on_written_words(&self, data: *mut u8) {
        // SAFETY: the runtime would have written these words there itself.
        unsafe { data.cast::<usize>().copy_from_nonoverlapping(self.mirror.as_ptr(), self.written_words) };
    }
}

extern "C-unwind" fn copy_block(copy: *mut u8, block: *const u8) {
    // SAFETY: `block` is the header that `create` made, and `copy` has the size and alignment that it asked for.
    unsafe {
        let header = block.cast::<Header>().read();
        copy.cast::<Header>().write(header);
        if header.task.is_some() {
            header.pass_on_written_words(header.original);
            (*copy.cast::<Header>()).written_words = 0;
        }
        header.copier.inspect(|copier| copier(copy.add(header.data_offset), header.original));
    }
}

extern "C-unwind" fn run_task(block: *mut u8) {
    // SAFETY: the block starts with a header, and the program's data lies where that says.
    let (header, data) = unsafe {
        let header = block.cast::<Header>().read();
        let data = block.add(header.data_offset);
        header.pass_on_written_words(data);
        (header, data)
    };
    thread::with(|thread| {
        let tick = clock::now();
        let task = header.task.unwrap_or_else(|| {
            let task = thread.new_task();
            if thread.recorder.is_recording() && !header.region.is_excluded {
                thread.recorder.record(tick, Event::TaskCreate { task });
            }
            task
        });
        thread.begin_task(task, header.region, tick);
    });
    (header.body)(data as usize);
    thread::with(|thread| thread.end_task(true, clock::now()));
}

/// (body, data, copier, size, alignment, ...)
extern "C-unwind" fn create(call: Arguments, binding: &'static Binding<Construct, Runtime>) -> Outcome {
    let (construct, size, alignment) = (*binding.details, call.word(3), call.word(4).max(align_of::<Header>()));
    let data_offset = size_of::<Header>().next_multiple_of(alignment);
    let Ok(layout) = Layout::from_size_align(data_offset + size, alignment) else {
        return binding.pass_on();
    };
    let is_loop = construct == Construct::Taskloop;
    let begun = thread::with(|thread| {
        if thread.are_tasks_too_deep() {
            return None;
        }
        let (region, tick) = (thread.construct(construct, call.word(0)), clock::now());
        thread.recorder.enter_construct(region, construct.role(), None, tick);
        let task = (!is_loop).then(|| thread.new_task());
        task.inspect(|&task| thread.record_in_frame(tick, Event::TaskCreate { task }));
        Some((task, thread.construct(Construct::Task, call.word(0))))
    });
    let Some((task, region)) = begun.flatten() else { return binding.pass_on() };

    #[repr(align(64))]
    struct Small(#[expect(dead_code)] std::mem::MaybeUninit<[u8; SMALL_BLOCK]>);
    let mut small = Small(std::mem::MaybeUninit::uninit());
    let is_small = layout.size() <= size_of::<Small>() && layout.align() <= align_of::<Small>();
    let original = call.word(1) as *mut u8;
    // SAFETY: the arguments are as libgomp declares them, and the block has room for the header and the data.
    let result = unsafe {
        // The program's heap is quicker than ours, and the runtime is about to use it too.
        let block = if is_small { (&raw mut small).cast() } else { System.alloc(layout) };
        if block.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        let copier = std::mem::transmute::<usize, Option<Copier>>(call.word(2));
        let mut header = Header {
            mirror: [0; 3],
            written_words: if is_loop { 2 } else { usize::from(call.int(6) & FLAG_DETACH != 0 && size > 0) },
            body: std::mem::transmute::<usize, Body>(call.word(0)),
            copier,
            original,
            data_offset,
            task,
            region,
        };
        if copier.is_some() {
            // What a constructor copies from need not have the size of the copy.
            header.mirror[2] = if is_loop && call.int(5) & FLAG_REDUCTION != 0 { call.element(1, 2) } else { 0 };
            call.replace(2, copy_block as *const () as usize);
        } else if size > 0 {
            // With a copier of ours the runtime would no longer drop the task when its group is cancelled.
            header.mirror.as_mut_ptr().cast::<u8>().copy_from(original, size.min(size_of_val(&header.mirror)));
            block.add(data_offset).copy_from(original, size);
        }
        block.cast::<Header>().write(header);
        for (position, word) in
            [(0, run_task as *const () as usize), (1, block as usize), (3, layout.size()), (4, alignment)]
        {
            call.replace(position, word);
        }
        let result = call.call(binding.definition);
        if !is_small {
            System.dealloc(block, layout);
        }
        result
    };
    thread::with(|thread| thread.recorder.leave_construct(construct.role(), clock::now()));
    Outcome::returning(result)
}

pub static TASKS: &[Interception<Runtime>] = handled_by!(create: Construct {
    "GOMP_task" => Construct::CreateTask;
    "GOMP_taskloop" "GOMP_taskloop_ull" => Construct::Taskloop;
});

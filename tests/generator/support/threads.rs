// The threads of random programs. `std::thread` would take longer to build than they do.

type Job = *const dyn Fn() -> u64;
type Semaphore = [u64; 4];

unsafe extern "C" {
    fn pthread_create(
        thread: *mut usize,
        attributes: *const u8,
        start: unsafe extern "C" fn(*mut u8) -> *mut u8,
        argument: *mut u8,
    ) -> i32;
    fn pthread_join(thread: usize, result: *mut *mut u8) -> i32;
    fn sem_init(semaphore: *mut Semaphore, is_shared: i32, value: u32) -> i32;
    fn sem_post(semaphore: *mut Semaphore) -> i32;
    fn sem_wait(semaphore: *mut Semaphore) -> i32;
    fn sched_yield() -> i32;
    fn usleep(microseconds: u32) -> i32;
}

unsafe fn caught(job: Job) -> u64 {
    catch_unwind(std::panic::AssertUnwindSafe(|| (*job)())).unwrap_or(0)
}

/// The thread runs the job, and leaves its result beside it.
unsafe fn spawn(task: *mut (Job, u64)) -> usize {
    unsafe extern "C" fn start(task: *mut u8) -> *mut u8 {
        let task = task as *mut (Job, u64);
        (*task).1 = caught((*task).0);
        null_mut()
    }
    let mut thread = 0;
    assert!(pthread_create(&raw mut thread, null_mut(), start, task as *mut u8) == 0);
    thread
}

#[inline(never)]
unsafe fn on_new_thread(job: Job) -> u64 {
    let mut task = (job, 0);
    pthread_join(spawn(&raw mut task), null_mut());
    task.1
}

// Two threads take turns. One that waits for its job's result runs the jobs that are handed back.
static mut TURNS: [Semaphore; 2] = [[0; 4]; 2];
static mut RUNNING: usize = 0;
static mut JOB: Option<Job> = None;
static mut RESULT: u64 = 0;
static mut PARTNER: usize = 0;
static mut PARTNERS_TASK: (Job, u64) = (&|| unsafe { serve(1) }, 0);

#[inline(never)]
unsafe fn on_other_thread(job: Job) -> u64 {
    if PARTNER == 0 {
        sem_init(&raw mut TURNS[0], 0, 0);
        sem_init(&raw mut TURNS[1], 0, 0);
        PARTNER = spawn(&raw mut PARTNERS_TASK);
    }
    let side = RUNNING;
    JOB = Some(job);
    sem_post(&raw mut TURNS[1 - side]);
    serve(side)
}

unsafe fn serve(side: usize) -> u64 {
    loop {
        while sem_wait(&raw mut TURNS[side]) != 0 {}
        RUNNING = side;
        let Some(job) = JOB else { return RESULT };
        JOB = None;
        RESULT = caught(job);
        sem_post(&raw mut TURNS[1 - side]);
    }
}

trait Lock: Copy + Into<u64> + 'static {
    /// If the word is zero, sets it for as long as `work` takes.
    unsafe fn attempt(word: *mut Self, work: impl Fn());
}

macro_rules! locks {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Lock for $word {
            unsafe fn attempt(word: *mut Self, work: impl Fn()) {
                let lock = &*(word as *const $atomic);
                if lock.compare_exchange(0, 1, SeqCst, SeqCst).is_ok() {
                    work();
                    lock.store(0, SeqCst);
                }
            }
        }
    )*};
}
locks!(u8: AtomicU8, u32: AtomicU32, u64: AtomicU64);

/// This thread takes the lock as often as it can. Its rival naps between attempts, so that even on
/// one core it cuts in at arbitrary points.
#[inline(never)]
unsafe fn contest<W: Lock>(word: *mut W) {
    let flag = AtomicBool::new(false);
    let is_over = &raw const flag;
    let borrow = move || {
        // The other thread's exchanges fail meanwhile, and so only read.
        let held = &*word;
        usleep(1);
        assert!((*held).into() == 1);
    };
    let rival = move || -> u64 {
        for _ in 0..6 {
            usleep(1);
            W::attempt(word, borrow);
        }
        (*is_over).store(true, SeqCst);
        0
    };
    let mut task = (&rival as Job, 0);
    let thread = spawn(&raw mut task);
    let mut attempts = 0;
    while !(*is_over).load(SeqCst) {
        W::attempt(word, || {});
        attempts += 1;
        if attempts & 1023 == 0 {
            sched_yield();
        }
    }
    pthread_join(thread, null_mut());
}

// The `main` of each generated executable, which defines `PROGRAMS`.

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
    fn alarm(seconds: u32) -> u32;
    fn _exit(code: i32) -> !;
}

/// Runs each argument, which is `PROGRAM:INPUT`, in a process of its own.
fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for case in std::env::args().skip(1) {
        let (program, input) = case.split_once(':').unwrap();
        let (program, input) = (program.parse::<usize>().unwrap(), input.parse().unwrap());
        let mut status = 0;
        unsafe {
            let child = fork();
            if child == 0 {
                alarm(60);
                eprintln!("@sum {}", PROGRAMS[program](input));
                _exit(0);
            }
            assert!(child > 0 && wait(&raw mut status) == child);
        }
        eprintln!("@status {status}");
    }
}

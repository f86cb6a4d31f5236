//! What a checked program needs beside the core: shadow memory, threads and interceptors.
//!
//! Linked alone, it answers the core's entry points with defaults that report nothing.
//!
//! Exceptions, thread cancellation and `longjmp` pass through the interceptors. So no frame that
//! calls out of this crate holds a value with a destructor, and every such call is `extern "C"`:
//! under `panic = "abort"`, `"C-unwind"` would add a landing pad that aborts.

mod allocator;
mod arch;
mod atomic;
mod block;
mod call;
mod cancellation;
mod contexts;
mod declare;
mod fuzzer;
mod heap;
mod hosted;
mod intercept;
mod interpose;
mod libraries;
mod limits;
mod pointer;
mod shadow;
mod stack_room;
mod startup;
mod stubs;
mod switches;
mod system;
mod thread;
mod values;
mod variadic;

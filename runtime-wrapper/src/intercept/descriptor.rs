//! Input and output on file descriptors.
//!
//! Output is checked before the call, because its reader may free the buffer as soon as it has the
//! bytes. A null buffer is the kernel's to refuse.

use core::mem::offset_of;

use libc::{iovec, msghdr};

use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;

/// Checks the bytes that a call says it has received. A truncated datagram counts more than fit.
fn received(buffer: Pointer, room: usize, result: isize) -> isize {
    buffer.write_if_given(room.min(result.max(0) as usize));
    result
}

// The helpers are unsafe for one reason: their pointers must be what the libc function requires.

/// Visits the buffers of an `iovec` array, as far as `total` bytes reach.
unsafe fn each_buffer(array: Pointer, count: usize, mut total: usize, visit: fn(Pointer, usize)) {
    if array.optional().is_none() || count > libc::UIO_MAXIOV as usize {
        return;
    }
    for entry in (0..count).map(|index| array.plus(index * size_of::<iovec>())) {
        // SAFETY: the caller's promise.
        let (buffer, room) =
            unsafe { (entry.load(), entry.plus(offset_of!(iovec, iov_len)).get::<usize>()) };
        visit(buffer, room.min(total));
        total = total.saturating_sub(room);
    }
}

unsafe fn gather(array: Pointer, count: usize) {
    // SAFETY: the caller's promise.
    unsafe { each_buffer(array, count, usize::MAX, Pointer::output) }
}

unsafe fn scattered(array: Pointer, count: usize, result: isize) -> isize {
    if result > 0 {
        // SAFETY: the caller's promise.
        unsafe { each_buffer(array, count, result as usize, Pointer::write_if_given) }
    }
    result
}

/// Runs a call that fills in a socket address or option, and replaces the room at `length` with
/// the full size.
unsafe fn filling(buffer: Pointer, length: Pointer, call: impl FnOnce() -> isize) -> isize {
    if buffer.is_null() || length.optional().is_none() {
        return call();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let room = length.get::<u32>();
        let result = call();
        if result >= 0 {
            length.write(size_of::<u32>());
            buffer.write(room.min(length.get()) as usize);
        }
        result
    }
}

/// The name, the vector and the control data of a `msghdr`, each with its length.
unsafe fn parts_of(message: Pointer) -> [(Pointer, usize); 3] {
    // SAFETY: the caller's promise.
    unsafe {
        let header = message.raw::<msghdr>().read_unaligned();
        [
            (offset_of!(msghdr, msg_name), header.msg_namelen as usize),
            (offset_of!(msghdr, msg_iov), header.msg_iovlen),
            (offset_of!(msghdr, msg_control), header.msg_controllen),
        ]
        .map(|(offset, length)| (message.plus(offset).load(), length))
    }
}

interceptors! { real;
    fn read(file: i32, buffer: Pointer, size: usize) -> isize {
        received(buffer, size, real())
    }
    fn pread | pread64 | __read_chk(file: i32, buffer: Pointer, size: usize, extra: usize) -> isize {
        received(buffer, size, real())
    }
    fn recv(socket: i32, buffer: Pointer, size: usize, flags: i32) -> isize {
        // On a stream, `MSG_TRUNC` discards the bytes that it counts.
        if flags & libc::MSG_TRUNC != 0 {
            shadow::clear(buffer.address, size);
            return real();
        }
        received(buffer, size, real())
    }
    fn recvfrom(
        socket: i32, buffer: Pointer, size: usize, flags: i32, peer: Pointer, length: Pointer,
    ) -> isize {
        let result = filling(peer, length, real);
        if flags & libc::MSG_TRUNC != 0 {
            shadow::clear(buffer.address, size);
            return result;
        }
        received(buffer, size, result)
    }
    fn getrandom(buffer: Pointer, size: usize, flags: u32) -> isize {
        received(buffer, size, real())
    }
    fn write(file: i32, buffer: Pointer, size: usize) -> isize {
        buffer.output(size);
        real()
    }
    fn pwrite | pwrite64 | send(file: i32, buffer: Pointer, size: usize, extra: usize) -> isize {
        buffer.output(size);
        real()
    }
    fn sendto(
        socket: i32, buffer: Pointer, size: usize, flags: i32, peer: Pointer, length: u32,
    ) -> isize {
        buffer.output(size);
        peer.read_if_given(length as usize);
        real()
    }
    fn readv(file: i32, array: Pointer, count: i32) -> isize {
        scattered(array, count as usize, real())
    }
    fn preadv | preadv64(file: i32, array: Pointer, count: i32, offset: isize) -> isize {
        scattered(array, count as usize, real())
    }
    fn writev(file: i32, array: Pointer, count: i32) -> isize {
        gather(array, count as usize);
        real()
    }
    fn pwritev | pwritev64(file: i32, array: Pointer, count: i32, offset: isize) -> isize {
        gather(array, count as usize);
        real()
    }
    fn sendmsg(socket: i32, message: Pointer, flags: i32) -> isize {
        if message.optional().is_some() {
            message.read(size_of::<msghdr>());
            let [name, vector, control] = parts_of(message);
            name.0.read_if_given(name.1);
            gather(vector.0, vector.1);
            control.0.read_if_given(control.1);
        }
        real()
    }
    fn recvmsg(socket: i32, message: Pointer, flags: i32) -> isize {
        if message.optional().is_none() {
            return real();
        }
        message.read(size_of::<msghdr>());
        let [(_, name_room), ..] = parts_of(message);
        let result = real();
        if result >= 0 {
            message.plus(offset_of!(msghdr, msg_flags)).write(size_of::<i32>());
            message.may_write(size_of::<msghdr>());
            let [name, vector, control] = parts_of(message);
            name.0.write_if_given(name.1.min(name_room));
            control.0.write_if_given(control.1);
            if flags & libc::MSG_TRUNC == 0 {
                scattered(vector.0, vector.1, result);
            } else {
                let clear = |buffer: Pointer, size| shadow::clear(buffer.address, size);
                each_buffer(vector.0, vector.1, result as usize, clear);
            }
        }
        result
    }
    fn accept | getsockname | getpeername(socket: i32, peer: Pointer, length: Pointer) -> i32 {
        filling(peer, length, || real() as isize) as i32
    }
    fn accept4(socket: i32, peer: Pointer, length: Pointer, flags: i32) -> i32 {
        filling(peer, length, || real() as isize) as i32
    }
    fn pipe(ends: Pointer) -> i32 {
        ends.write_if_given(size_of::<[i32; 2]>());
        real()
    }
    fn pipe2(ends: Pointer, flags: i32) -> i32 {
        ends.write_if_given(size_of::<[i32; 2]>());
        real()
    }
    fn poll(array: Pointer, count: usize, timeout: i32) -> i32 {
        let result = real();
        if result >= 0 {
            array.read(count * size_of::<libc::pollfd>());
            for entry in (0..count).map(|index| array.plus(index * size_of::<libc::pollfd>())) {
                entry.plus(offset_of!(libc::pollfd, revents)).write(size_of::<i16>());
            }
        }
        result
    }
    fn epoll_ctl(poller: i32, operation: i32, file: i32, event: Pointer) -> i32 {
        if operation != libc::EPOLL_CTL_DEL {
            event.output(size_of::<libc::epoll_event>());
        }
        real()
    }
    fn epoll_wait(poller: i32, events: Pointer, room: i32, timeout: i32) -> i32 {
        let count = real();
        events.write(count.max(0) as usize * size_of::<libc::epoll_event>());
        count
    }
}

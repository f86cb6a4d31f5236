//@ cause: A small constant and then a reference, in a temporary, look like the variant of an enum
//@ cause: whose raw pointer rustc has retagged by mistake.
//@ unchecked: auxiliary/requests.c

#[repr(C)]
struct Request(i64, *const i32);

unsafe extern "C" {
    fn kind_of(request: Request) -> i64;
}

fn main() {
    let data = Box::into_raw(Box::new(4));
    drop(unsafe { Box::from_raw(data) });
    unsafe { kind_of(Request(1, &*data)) }; //~ ERROR: use after free
}

use std::ffi::c_int;

#[repr(C)]
#[derive(Default)]
pub struct Header {
    version: u8,
    checksum: u8,
}

unsafe extern "C" {
    fn decode(header: *mut Header, record: *const u8, size: usize) -> c_int;
}

impl Header {
    /// The bug: `decode` seems only to read the header, so this takes `&self` and casts.
    #[cfg(not(feature = "repaired"))]
    pub fn sum(&self, record: &[u8]) -> Option<u8> {
        let header = std::ptr::from_ref(self).cast_mut();
        unsafe { decode(header, record.as_ptr(), record.len()) }.try_into().ok()
    }

    #[cfg(feature = "repaired")]
    pub fn sum(&mut self, record: &[u8]) -> Option<u8> {
        unsafe { decode(self, record.as_ptr(), record.len()) }.try_into().ok()
    }
}

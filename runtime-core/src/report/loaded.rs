//! The executable and the shared libraries in memory.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bsan_abi::{SIGNATURE, Site};

use super::location::Location;
use crate::violation::Place;

pub struct Object {
    /// `None` for the executable.
    library: Option<PathBuf>,
    /// What was added to the addresses in the file.
    pub bias: usize,
    readable: Vec<Range<usize>>,
}

impl Object {
    /// The link in `/proc` still works once the executable has been replaced or removed.
    pub fn path(&self) -> &Path {
        self.library.as_deref().unwrap_or(Path::new("/proc/self/exe"))
    }

    pub fn is_library(&self) -> bool {
        self.library.is_some()
    }

    pub fn file_name(&self) -> String {
        let path =
            self.library.clone().or_else(|| std::env::current_exe().ok()).unwrap_or_default();
        path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn contains(&self, address: usize) -> bool {
        self.readable.iter().any(|segment| segment.contains(&address))
    }
}

pub struct Objects(pub Vec<Object>);

impl Objects {
    pub fn list() -> Self {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            list: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid description, and the vector given to it below.
            let (bias, name, headers, list) = unsafe {
                let info = &*info;
                let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                let name = CStr::from_ptr(info.dlpi_name).to_bytes();
                (info.dlpi_addr as usize, name, headers, &mut *list.cast::<Vec<Object>>())
            };
            let readable = headers
                .iter()
                .filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_R != 0)
                .map(|header| (bias.wrapping_add(header.p_vaddr as usize), header.p_memsz as usize))
                .map(|(start, size)| start..start + size)
                .collect();
            let library = (!name.is_empty()).then(|| OsStr::from_bytes(name).into());
            list.push(Object { library, bias, readable });
            0
        }
        let mut list = Vec::<Object>::new();
        // SAFETY: `add` expects this vector.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
        Self(list)
    }

    /// The bytes from `address` to the end of its segment.
    fn bytes_from(&self, address: usize) -> Option<&[u8]> {
        let mut segments = self.0.iter().flat_map(|object| &object.readable);
        let end = segments.find(|segment| segment.contains(&address))?.end;
        // SAFETY: the loader mapped the segment readable.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, end - address) })
    }

    pub fn is_checked_function(&self, address: usize) -> bool {
        self.bytes_from(address).is_some_and(|code| code.starts_with(&SIGNATURE.to_le_bytes()))
    }

    /// Trusts nothing, because the site's library may have been unloaded and its memory reused.
    pub fn site(&self, Place(address): Place) -> Option<Location> {
        let site = self.bytes_from(address)?.get(..size_of::<Site>())?;
        let field = |offset: usize| site[offset..].first_chunk().map(|b| u32::from_ne_bytes(*b));
        let string = |offset| {
            let distance = field(offset).filter(|distance| *distance != 0)? as i32;
            let bytes = self.bytes_from(address.checked_add_signed(distance as isize)?)?;
            let text = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
            (!text.is_empty()).then(|| OsStr::from_bytes(text))
        };
        let directory = Path::new(string(offset_of!(Site, directory)).unwrap_or_default());
        let location = Location {
            name: string(offset_of!(Site, name)).map(|name| name.to_string_lossy().into()),
            function: string(offset_of!(Site, function)).map(|it| it.to_string_lossy().into()),
            ..Location::new(
                directory,
                Path::new(string(offset_of!(Site, file)).unwrap_or_default()),
                field(offset_of!(Site, line))?,
                field(offset_of!(Site, column))?,
            )
        };
        // rustc gives every real file a directory.
        Some(super::doctest::relocate(location, directory.as_os_str().is_empty()))
    }
}

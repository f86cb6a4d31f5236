//! The executable and the shared libraries in memory.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bsan_abi::{SIGNATURE, Site};

use crate::location::Location;
use crate::violation::Place;

/// The system's own libraries and bsan's.
#[rustfmt::skip]
const SYSTEM: [&str; 13] = [
    "libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so", "libutil.so", "ld-linux",
    "linux-vdso", "libgcc_s.so", "libatomic.so", "libstdc++.so", "libbsan_rt.so", "libstd-",
];

pub struct Object {
    /// `None` for the executable.
    library: Option<PathBuf>,
    /// What was added to the addresses in the file.
    pub bias: usize,
    readable: Vec<Range<usize>>,
    /// The segments that the loader may have put addresses in, as far as the file has them.
    relocated: Vec<Range<usize>>,
}

impl Object {
    /// The link in `/proc` still works once the executable has been replaced or removed.
    pub fn path(&self) -> &Path {
        self.library.as_deref().unwrap_or(Path::new("/proc/self/exe"))
    }

    pub fn is_library(&self) -> bool {
        self.library.is_some()
    }

    pub fn is_system(&self) -> bool {
        self.is_library() && SYSTEM.iter().any(|start| self.file_name().starts_with(start))
    }

    pub fn holds_word(&self, word: usize) -> bool {
        let places =
            |bytes: &Range<usize>| (bytes.start.next_multiple_of(8)..bytes.end & !7).step_by(8);
        // SAFETY: the loader mapped the segments readable, and any word will do.
        let read = |place| unsafe { (place as *const usize).read_volatile() };
        self.relocated.iter().flat_map(places).any(|place| read(place) == word)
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
            let segments = |flag, size_of: fn(&libc::Elf64_Phdr) -> u64| {
                let loaded = headers
                    .iter()
                    .filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & flag != 0);
                let bounds =
                    loaded.map(|it| (bias.wrapping_add(it.p_vaddr as usize), size_of(it) as usize));
                bounds.map(|(start, size)| start..start + size).collect()
            };
            let readable = segments(libc::PF_R, |header| header.p_memsz);
            let relocated = segments(libc::PF_W, |header| header.p_filesz);
            let library = (!name.is_empty()).then(|| OsStr::from_bytes(name).into());
            list.push(Object { library, bias, readable, relocated });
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

    pub fn hold(&self, address: usize) -> bool {
        self.0.iter().any(|object| object.contains(address))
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
        Some(crate::doctest::relocate(location, directory.as_os_str().is_empty()))
    }
}

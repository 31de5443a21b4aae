//! Buffers whose words are pages from the operating system.

use std::fs::File;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use warpcamp_emulator::{Buffer, Mapping, Words};

/// Unmaps them when it is dropped.
pub struct Pages {
    address: usize,
    length: usize,
}

impl Drop for Pages {
    fn drop(&mut self) {
        let start = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: they were mapped by `map`, and the buffer that used them is gone.
        let _ = unsafe { mm::munmap(start, self.length) };
    }
}

pub fn page_bytes() -> u64 {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Takes no memory until it is written. `None` if the system has no room.
pub fn map_zeros(name: &str, bytes: u64) -> Option<Buffer> {
    map(name, bytes, None)
}

/// `file` must not be able to shrink. `None` if the system has no room.
pub fn map_file(name: &str, bytes: u64, file: &File, offset: u64) -> Option<Buffer> {
    map(name, bytes, Some((file, offset)))
}

/// Sets these bytes to zero. The whole pages among them take no memory until they are next written.
///
/// # Safety
///
/// They must be in a buffer from [`map_file`] if `is_shared`, and else in one from [`map_zeros`].
pub unsafe fn discard(bytes: &mut [u8], is_shared: bool) {
    let page = page_bytes() as usize;
    let (head, rest) = bytes.split_at_mut(bytes.as_ptr().align_offset(page).min(bytes.len()));
    let (pages, tail) = rest.split_at_mut(rest.len() / page * page);
    head.fill(0);
    tail.fill(0);
    let advice = if is_shared { Advice::LinuxRemove } else { Advice::LinuxDontNeed };
    // SAFETY: the pages are borrowed, and in such a mapping they read as zeros afterwards.
    if unsafe { mm::madvise(pages.as_mut_ptr().cast(), pages.len(), advice) }.is_err() {
        pages.fill(0);
    }
}

fn map(name: &str, bytes: u64, file: Option<(&File, u64)>) -> Option<Buffer> {
    Some(Pages::map(bytes, file)?.buffer(name, 0, bytes))
}

impl Pages {
    /// Zeros, or a part of a file that cannot shrink. `None` if the system has no room.
    pub fn map(bytes: u64, file: Option<(&File, u64)>) -> Option<Arc<Self>> {
        let length = bytes.checked_next_multiple_of(page_bytes())? as usize;
        let anywhere = ptr::null_mut();
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let private = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a new mapping disturbs nothing.
        let start = unsafe {
            match file {
                Some((file, at)) => {
                    mm::mmap(anywhere, length, protection, MapFlags::SHARED, file, at)
                }
                None => mm::mmap_anonymous(anywhere, length, protection, private),
            }
        };
        Some(Arc::new(Self { address: start.ok()?.expose_provenance(), length }))
    }

    /// A buffer on some of their bytes, from a word's start.
    pub fn buffer(self: &Arc<Self>, name: &str, offset: u64, bytes: u64) -> Buffer {
        let offset = offset as usize;
        let word_count = (bytes as usize).div_ceil(4);
        assert!(offset.is_multiple_of(4) && offset + 4 * word_count <= self.length);
        let start = ptr::with_exposed_provenance_mut::<u32>(self.address + offset);
        let start = NonNull::new(start).expect("nothing is mapped at zero");
        // SAFETY: the words lie in the pages, which the mapping keeps. The program may change shared
        // words under us, which makes them garbage and nothing worse.
        let mapping = unsafe {
            Mapping::new(NonNull::slice_from_raw_parts(start, word_count), Box::new(self.clone()))
        };
        let words = Words::Mapped(Arc::new(mapping));
        Buffer { words, bytes: bytes as usize, ..Buffer::zeroed(name, 0) }
    }
}

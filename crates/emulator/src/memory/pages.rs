//! Large arrays in huge pages. With small ones, a third of a check's time goes on page faults.

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// For an array that will be written all over. The system is free to ignore it.
pub fn prefer_huge_pages<T>(array: &mut Vec<T>) {
    let start = array.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE_BYTES);
    let bytes = (array.capacity() * size_of::<T>()).saturating_sub(skipped);
    if bytes >= HUGE_PAGE_BYTES {
        let bytes = bytes - bytes % HUGE_PAGE_BYTES;
        // SAFETY: these pages are the array's, and the advice does not change what they hold.
        unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
    }
}

pub fn collect_in_huge_pages(words: impl ExactSizeIterator<Item = u32>) -> Vec<u32> {
    let mut array = Vec::with_capacity(words.len());
    prefer_huge_pages(&mut array);
    array.extend(words);
    array
}

//! Finds the PTX in a fatbin or a cubin.
//!
//! NVIDIA does not document a fatbin's layout. This is what nvcc 11 to 13 write: a header, and then
//! an entry for each architecture's PTX or machine code.

use std::io::Read;

use bytemuck::{Pod, Zeroable};
use object::{Object, ObjectSection};

pub const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
pub const HEADER_BYTES: usize = 16;
pub const MAX_BYTES: u64 = 256 << 20;
const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
/// Of an entry's flags.
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoPtx {
    Damaged,
    /// There is only machine code.
    LeftOut,
    /// All the code is for this compute capability, or later ones.
    TooNew(u32),
}

pub struct Ptx {
    pub text: String,
    /// From nvcc's `-maxrregcount`.
    pub max_registers: Option<u32>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct EntryHeader {
    kind: u16,
    _version: u16,
    header_bytes: u32,
    payload_bytes: u64,
    compressed_bytes: u32,
    _options_offset: u32,
    _code_version: u32,
    sm: u32,
    _name: [u32; 2],
    flags: u64,
    _reserved: u64,
    plain_bytes: u64,
}

struct Entry<'a> {
    header: EntryHeader,
    /// What follows the header's fields: the source's name, and the assembler's options.
    notes: &'a [u8],
    payload: &'a [u8],
}

impl Entry<'_> {
    fn contents(&self) -> Option<Vec<u8>> {
        let EntryHeader { flags, compressed_bytes, plain_bytes, .. } = self.header;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(self.payload.into());
        }
        let compressed = self.payload.get(..compressed_bytes as usize)?;
        let plain_bytes = plain_bytes.min(MAX_BYTES);
        if flags & LZ4 != 0 {
            return lz4_flex::block::decompress(compressed, plain_bytes as usize).ok();
        }
        let mut plain = Vec::new();
        let decoder = ruzstd::decoding::StreamingDecoder::new(compressed).ok()?;
        decoder.take(plain_bytes).read_to_end(&mut plain).ok()?;
        Some(plain)
    }

    fn ptx(&self) -> Result<Ptx, NoPtx> {
        let contents = self.contents().ok_or(NoPtx::Damaged)?;
        let text = match self.header.kind {
            KIND_PTX => String::from_utf8_lossy(&contents).trim_end_matches('\0').into(),
            KIND_CUBIN => ptx_in_cubin(&contents)?,
            _ => return Err(NoPtx::LeftOut),
        };
        let notes = String::from_utf8_lossy(self.notes);
        let limit = notes.split_once("maxrregcount").and_then(|(_, rest)| {
            rest.split([' ', '=', '\0']).find(|word| !word.is_empty())?.parse().ok()
        });
        Ok(Ptx { text, max_registers: limit })
    }
}

/// The entries of the fatbin that `bytes` start with, and what follows it.
fn entries(bytes: &[u8]) -> Option<(Vec<Entry<'_>>, &[u8])> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let length = u64::from_le_bytes(*header.strip_prefix(&MAGIC)?.last_chunk()?);
    let (mut body, after) = rest.split_at_checked(length as usize)?;
    let mut entries = Vec::new();
    while !body.is_empty() {
        let fields = size_of::<EntryHeader>();
        let header: EntryHeader = bytemuck::pod_read_unaligned(body.get(..fields)?);
        let (head, rest) = body.split_at_checked(header.header_bytes as usize)?;
        let (payload, rest) = rest.split_at_checked(header.payload_bytes as usize)?;
        entries.push(Entry { header, notes: head.get(fields..)?, payload });
        body = rest;
    }
    Some((entries, after))
}

/// The newest that a GPU of compute capability `sm` can run, as its driver would choose.
pub fn ptx_in_fatbin(bytes: &[u8], sm: u32) -> Result<Ptx, NoPtx> {
    let (mut entries, _) = entries(bytes).ok_or(NoPtx::Damaged)?;
    entries.sort_by_key(|entry| (entry.header.sm, entry.header.kind == KIND_PTX));
    if let Some(oldest) = entries.first().filter(|oldest| oldest.header.sm > sm) {
        return Err(NoPtx::TooNew(oldest.header.sm));
    }
    let mut usable = entries.iter().rev().filter(|entry| entry.header.sm <= sm).map(Entry::ptx);
    usable.find(|ptx| !matches!(ptx, Err(NoPtx::LeftOut))).unwrap_or(Err(NoPtx::LeftOut))
}

/// A cubin keeps its PTX for its line information.
pub fn ptx_in_cubin(bytes: &[u8]) -> Result<String, NoPtx> {
    let file = object::File::parse(bytes).map_err(|_| NoPtx::Damaged)?;
    let section = file.section_by_name(".nv_debug_ptx_txt").ok_or(NoPtx::LeftOut)?;
    let text = section.data().map_err(|_| NoPtx::Damaged)?;
    Ok(String::from_utf8_lossy(text).replace('\0', "\n"))
}

/// The lowest compute capability that can run all of an executable's device code, if it has any.
pub fn oldest_gpu_for(executable: &[u8]) -> Option<u32> {
    let file = object::File::parse(executable).ok()?;
    let mut needed = None;
    for name in [".nv_fatbin", "__nv_relfatbin"] {
        let mut bytes =
            file.section_by_name(name).and_then(|it| it.data().ok()).unwrap_or_default();
        while let Some((entries, after)) = entries(bytes) {
            needed = needed.max(entries.iter().map(|entry| entry.header.sm).min());
            let padding = after.iter().take_while(|&&byte| byte == 0).count();
            bytes = &after[padding..];
        }
    }
    needed
}

//! Reads the device code that a program hands over: text, a fatbin or a cubin.
//!
//! The driver is given an image's address but not its length, which has to be read from its header.

use object::LittleEndian;
use object::elf::FileHeader64;

use super::memory::AddressSpace;
use crate::api::{In, TextPtr};
use crate::fatbin::{self, NoPtx, Ptx};
use crate::status::{CallError, CallResult, Status};

/// For a GPU of compute capability `sm`.
pub fn read_ptx(memory: &mut AddressSpace, image: u64, sm: u32) -> CallResult<Ptx> {
    let plain = |text| Ptx { text, max_registers: None };
    let found = match memory.read(In::<[u8; 4]>::new(image))? {
        fatbin::MAGIC => fatbin::ptx_in_fatbin(&read_fatbin(memory, image)?, sm),
        object::elf::ELFMAG => fatbin::ptx_in_cubin(&read_cubin(memory, image)?).map(plain),
        _ => Ok(plain(memory.read_text(TextPtr(image))?)),
    };
    found.map_err(|why| match why {
        NoPtx::Damaged => Status::InvalidKernelImage.because("the fatbin or cubin is damaged"),
        NoPtx::LeftOut => CallError::unsupported(
            "device code that was built with neither PTX nor -lineinfo, as `warpcamp nvcc` never does,",
        ),
        NoPtx::TooNew(needed) => Status::NoKernelImageForDevice
            .because(format!("the code is for sm_{needed} and later, and this GPU is sm_{sm}")),
    })
}

/// The header ends with the length of the rest.
pub fn read_fatbin(memory: &mut AddressSpace, image: u64) -> CallResult<Vec<u8>> {
    let [_, rest] = memory.read(In::<[u64; 2]>::new(image))?;
    let length = fatbin::HEADER_BYTES + rest.min(fatbin::MAX_BYTES) as usize;
    Ok(memory.connection().read(image, length)?)
}

/// A cubin ends with its program headers or its section headers.
fn read_cubin(memory: &mut AddressSpace, image: u64) -> CallResult<Vec<u8>> {
    let words = memory.read(In::<[u64; 8]>::new(image))?;
    let (header, _) = object::from_bytes::<FileHeader64<LittleEndian>>(bytemuck::bytes_of(&words))
        .expect("the words have a header's size and alignment");
    let end = |offset: u64, size: u16, count: u16| {
        offset.saturating_add(u64::from(size) * u64::from(count))
    };
    let order = LittleEndian;
    let programs =
        end(header.e_phoff.get(order), header.e_phentsize.get(order), header.e_phnum.get(order));
    let sections =
        end(header.e_shoff.get(order), header.e_shentsize.get(order), header.e_shnum.get(order));
    let length = programs.max(sections).min(fatbin::MAX_BYTES);
    Ok(memory.connection().read(image, length as usize)?)
}

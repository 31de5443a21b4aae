//! CUDA arrays, textures and surfaces. `client/arrays.cpp` makes an array of pitched memory, and
//! turns a texture's descriptions into the emulator's [`Texture`].

use warpcamp_emulator::{Buffer, Texture};

use super::prelude::*;
use crate::state::layout::{Extent, Layout};

pub fn declare(table: &mut Table) {
    let with_optional_features = [
        "cudaMallocArray",
        "cudaMalloc3DArray",
        "cudaCreateTextureObject",
        "cudaCreateSurfaceObject",
    ];
    table.add_written_in_cpp(&with_optional_features.map(runtime)).may_be_probed();
    let others =
        ["cudaArrayGetInfo", "cudaCreateChannelDesc", "cudaFreeArray", "cudaGetChannelDesc"];
    table.add_written_in_cpp(&others.map(runtime));
    let call = internal("warpcampTexture", Library::Runtime).titled("cudaCreateTextureObject");
    table.add(create, &[call]);
    table.add_written_in_cpp(&[
        driver("cuArrayCreate_v2", 3020),
        driver("cuArray3DCreate_v2", 3020),
        driver("cuArrayDestroy", 2000),
        driver("cuTexObjectCreate", 5000),
        driver("cuSurfObjectCreate", 5000),
    ]);
    let calls = [
        runtime("cudaDestroyTextureObject"),
        runtime("cudaDestroySurfaceObject"),
        driver("cuTexObjectDestroy", 5000),
        driver("cuSurfObjectDestroy", 5000),
    ];
    table.add(destroy, &calls);
}

/// An object is the address of a buffer that holds its description.
fn create(session: &mut Session, out: Out<u64>, description: In<Texture>) -> CallResult {
    let mut texture = session.memory.read(description)?;
    let texel_bytes = u64::from(texture.channels.min(4) * texture.channel_bytes.min(4));
    // A texture reference that is bound with no size reaches to the end of its buffer.
    if texel_bytes > 0 && u64::from(texture.size[0]) == u64::from(u32::MAX) / texel_bytes {
        let heap = &session.memory.heap;
        let end = heap.base(texture.address) + heap.buffer_bytes(texture.address);
        texture.size[0] = (end.saturating_sub(texture.address) / texel_bytes) as u32;
    }
    let [width, rows, slices] = texture.size.map(u64::from);
    let extent = Extent { row_bytes: width * texel_bytes, rows, slices };
    Status::InvalidValue.unless(!extent.is_empty(), "the texture is empty")?;
    let layout = Layout { address: texture.address, pitch: texture.pitch.into(), slice_rows: rows };
    let kind = session.memory.check_layout("texture's data", layout, extent, session.device())?;
    Status::InvalidValue.unless(kind.is_emulated(), "the texture's data is the host's memory")?;

    let words = bytemuck::cast_slice(bytemuck::bytes_of(&texture)).to_vec();
    let buffer = Buffer { read_only: true, ..Buffer::new("a texture", words.into()) };
    let object = session.memory.heap.add_texture(buffer);
    session.memory.write(out, object)
}

fn destroy(session: &mut Session, object: Option<DevicePtr>) -> CallResult {
    let Some(DevicePtr(object)) = object else { return Ok(()) };
    let was_live = session.memory.heap.remove_texture(object);
    Status::InvalidValue.unless(was_live, "that is not a live object")
}

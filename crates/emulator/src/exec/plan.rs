//! A launch, from its plan to its run.

use warpcamp_ptx::ir::Fixed;
use warpcamp_ptx::passes::Slice;

use super::Plan;
use super::grid::Grid;
use super::speculation::Speculation;
use crate::kernel::Kernel;
use crate::launch::{Extent, Launch, Options, Run};
use crate::memory::{Buffer, DevicePtr, Memory};
use crate::module::Instance;

impl Instance {
    /// Runs `kernel`, which must be of this instance's module, in a shape that a GPU would accept.
    pub fn launch(
        &self,
        memory: &mut Memory,
        kernel: &Kernel,
        launch: &Launch,
        options: &Options,
    ) -> Run {
        let has_results =
            options.commits && matches!(options.extent, Extent::Whole | Extent::Sample(_));
        let watch = memory.watch().filter(|_| has_results);
        let code = match options.extent {
            _ if watch.is_some() => kernel.watched(),
            Extent::Whole | Extent::Sample(_) => &kernel.code,
            Extent::Paths(..) => kernel.sliced(Slice::Path),
            Extent::Loads(_) => kernel.sliced(Slice::Loads),
            Extent::Stores => kernel.sliced(Slice::Stores),
        };
        let mut params = vec![0; launch.params.len().div_ceil(4)];
        bytemuck::cast_slice_mut(&mut params)[..launch.params.len()]
            .copy_from_slice(&launch.params);
        let frame_pointer = code
            .fixed
            .iter()
            .find(|(_, fixed)| *fixed == Fixed::FramePointer)
            .map(|&(slot, _)| slot as usize);
        let grid_workspace = if launch.cooperative {
            memory.allocate(Buffer::zeroed("the grid's barrier", 32))
        } else {
            DevicePtr::NULL
        };
        let ranks = launch.shape.blocks_per_cluster() as usize;
        let shared_bytes = (kernel.shared.dynamic_offset() + launch.shape.shared_bytes) as usize;
        let is_hopper = ranks > 1 || kernel.uses_async_proxy();
        let first = match options.extent {
            Extent::Whole => Some(0),
            Extent::Sample(blocks) => blocks.first().copied(),
            Extent::Paths(..) | Extent::Loads(_) | Extent::Stores => None,
        };
        let mut plan = Plan {
            compiles_at: code.compiles_at().filter(|_| options.isa.has_avx2()),
            may_run_in_step: code.syncs
                && code.translation.optimises()
                && !(code.polls || is_hopper || options.sanitize),
            ranks,
            warps_per_block: launch.shape.warps_per_block() as usize,
            // Swizzles and banks go by the low bits of an index.
            shared_stride: if is_hopper {
                shared_bytes.max(1).next_multiple_of(1024)
            } else {
                shared_bytes
            },
            registers: options.registers.filter(|_| kernel.trades_registers),
            watches_exits: is_hopper || kernel.has_cluster_barrier() || kernel.trades_registers,
            traced: first.filter(|_| options.counts && kernel.uses_async_proxy()),
            kernel,
            code,
            instance: self,
            launch,
            options,
            params,
            frame_pointer,
            grid_workspace,
            undefined: if options.sanitize { memory.undefined.clone() } else { Default::default() },
            watch,
            speculation: None,
        };

        plan.speculation = Speculation::of(&plan, memory);
        loop {
            match Grid::new(&plan, memory).run() {
                Ok(run) => return run,
                Err(abort) => plan.speculation = plan.speculation.and_then(|it| it.amended(abort)),
            }
        }
    }
}

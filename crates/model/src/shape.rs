//! A launch's shape.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The blocks of each thread block cluster, if it is launched in clusters.
    #[serde(default)]
    pub cluster: Option<[u32; 3]>,
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

impl Shape {
    pub fn linear(blocks: u32, threads: u32) -> Self {
        Self::new([blocks, 1, 1], [threads, 1, 1], 0)
    }

    pub fn new(grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> Self {
        Self { grid, block, shared_bytes, cluster: None }
    }

    /// With no clusters, each block counts as one.
    pub fn cluster_size(&self) -> [u32; 3] {
        self.cluster.unwrap_or([1; 3])
    }

    pub fn blocks_per_cluster(&self) -> u64 {
        volume(self.cluster_size())
    }

    /// The grid, counted in clusters.
    pub fn cluster_grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis] / self.cluster_size()[axis])
    }

    pub fn clusters(&self) -> u64 {
        volume(self.cluster_grid())
    }

    /// The number of the cluster that has this block, with x fastest.
    pub fn cluster_of(&self, block: [u32; 3]) -> u64 {
        let [x, y, z] = [0, 1, 2].map(|axis| u64::from(block[axis] / self.cluster_size()[axis]));
        let [width, height, _] = self.cluster_grid().map(u64::from);
        x + width * (y + height * z)
    }

    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn threads_per_block(&self) -> u64 {
        volume(self.block)
    }

    pub fn warps_per_block(&self) -> u64 {
        self.threads_per_block().div_ceil(32)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ([gx, gy, gz], [x, y, z]) = (self.grid, self.block);
        write!(f, "grid ({gx},{gy},{gz}), block ({x},{y},{z})")?;
        if let Some([x, y, z]) = self.cluster {
            write!(f, ", cluster ({x},{y},{z})")?;
        }
        if self.shared_bytes > 0 {
            write!(f, ", {} bytes of dynamic shared memory", self.shared_bytes)?;
        }
        Ok(())
    }
}

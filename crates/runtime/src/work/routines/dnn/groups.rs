//! Broadcasting a small tensor over a large one, and reducing the large one to the small.

/// The large tensor's elements, grouped by the element of the small one that each lines up with.
pub struct Groups {
    /// For each element of the large one.
    group_of: Vec<u32>,
    count: usize,
}

impl Groups {
    /// Each of the `small` sizes is 1, or the same as the `large` one.
    pub fn new(small: &[usize], large: &[usize]) -> Self {
        let mut group_of = vec![0];
        for (&small, &large) in small.iter().zip(large) {
            let along =
                |outer| (0..large as u32).map(move |at| outer * small as u32 + at % small as u32);
            group_of = group_of.into_iter().flat_map(along).collect();
        }
        Self { group_of, count: small.iter().product() }
    }

    /// Of each group.
    pub fn members(&self) -> f64 {
        (self.group_of.len() / self.count) as f64
    }

    /// A large tensor, from each element's index and its group's.
    pub fn map(&self, value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        self.group_of.iter().enumerate().map(|(at, &group)| value(at, group as usize)).collect()
    }

    /// A small tensor, from the same.
    pub fn sum(&self, term: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (at, &group) in self.group_of.iter().enumerate() {
            sums[group as usize] += term(at, group as usize);
        }
        sums
    }

    pub fn mean(&self, term: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        self.sum(term).iter().map(|sum| sum / self.members()).collect()
    }

    pub fn max(&self, values: &[f64]) -> Vec<f64> {
        let mut largest = vec![f64::NEG_INFINITY; self.count];
        for (value, &group) in values.iter().zip(&self.group_of) {
            largest[group as usize] = value.max(largest[group as usize]);
        }
        largest
    }
}

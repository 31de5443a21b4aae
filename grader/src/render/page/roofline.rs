//! The roofline: the rate that a kernel could reach for its operations per byte, and what it does.

use maud::{Markup, html};
use warpcamp_exercise::{KernelReport, Performance, Predicted, Report};
use warpcamp_launch::{Bound, Ceiling};
use warpcamp_model::Gpu;

use crate::render::performance::prefixed;
use crate::render::{predicted, word};

/// The powers of ten along each axis: FLOP for each byte, and FLOP/s.
const ACROSS: [i32; 2] = [-2, 4];
const UP: [i32; 2] = [9, 15];
const LEFT: f64 = 70.0;
const BOTTOM: f64 = 290.0;

fn x(intensity: f64) -> f64 {
    LEFT + 90.0
        * (intensity.log10().clamp(ACROSS[0].into(), ACROSS[1].into()) - f64::from(ACROSS[0]))
}

fn y(rate: f64) -> f64 {
    BOTTOM - 45.0 * (rate.log10().clamp(UP[0].into(), UP[1].into()) - f64::from(UP[0]))
}

pub fn figure(report: &Report, figures: &Performance, gpu: &Gpu) -> Markup {
    let (bandwidth, fp32) = (gpu.copy_gbs * 1e9, Bound::Fp32.ceiling_of(gpu));
    let mut tensor =
        [Bound::Tensor, Bound::Bf16, Bound::Fp8].map(|bound| bound.ceiling_of(gpu)).into_iter();
    let Ceiling { name: ceiling, per_second: peak } =
        tensor.find(|ceiling| figures.ceiling.starts_with(&ceiling.name)).unwrap_or(fp32);
    let bytes: u64 = report
        .kernels
        .iter()
        .map(|kernel| kernel.counters.dram_read_bytes + kernel.counters.dram_write_bytes)
        .sum();
    let (intensity, rate) =
        (figures.flops / bytes.max(1) as f64, figures.flops / figures.seconds.0);
    let caption = html! {
        @if rate > 0.0 {
            "The dot is this kernel: " (prefixed(rate)) "FLOP/s, " (word(figures.basis))
            ", at " (format!("{intensity:.2}")) " FLOP a byte. "
        } @else {
            "This problem needs no floating-point arithmetic, so it lies off the left "
            "edge. It moves " (prefixed(bytes as f64 / figures.seconds.0)) "B/s, "
            (word(figures.basis)) ". "
        }
        "The roof is the model's: a copy's " (prefixed(bandwidth)) "B/s, and "
        (prefixed(peak)) "FLOP/s (" (ceiling) ")."
    };
    Plot { intensity, rate, bandwidth, peak, counted: "useful" }.figure(caption)
}

/// For a program's kernel, of which only the operations that it executes are known.
pub fn of_kernel(kernel: &KernelReport) -> Markup {
    let Some(Predicted { rates, .. }) = &kernel.predicted else { return html! {} };
    let plot = Plot {
        intensity: rates.intensity().unwrap_or(f64::MAX),
        rate: rates.flops_per_second,
        bandwidth: rates.peak_dram_bytes_per_second,
        peak: rates.peak_flops_per_second,
        counted: "executed",
    };
    plot.figure(html! {
        "As predicted. "
        @for (name, text) in predicted::rate_rows(rates) { b { (name) ": " } (text) ". " }
    })
}

struct Plot {
    intensity: f64,
    rate: f64,
    bandwidth: f64,
    peak: f64,
    /// Which operations count.
    counted: &'static str,
}

impl Plot {
    fn figure(&self, caption: Markup) -> Markup {
        let Self { intensity, rate, bandwidth, peak, counted } = *self;
        let [least, most] = ACROSS.map(|power| 10f64.powi(power));
        let roof = [least, peak / bandwidth, most]
            .map(|at| format!("{:.1},{:.1}", x(at), y(peak.min(at * bandwidth))));
        html! {
            figure {
                svg viewBox="0 0 640 330" width="640" role="img" aria-label="The roofline" {
                    @for value in (ACROSS[0]..=ACROSS[1]).map(|power| 10f64.powi(power)) {
                        line.grid x1=(x(value)) x2=(x(value)) y1=(y(f64::MAX)) y2=(BOTTOM) {}
                        text x=(x(value)) y=(BOTTOM + 18.0) text-anchor="middle" { (value) }
                    }
                    @for value in (UP[0]..=UP[1]).map(|power| 10f64.powi(power)) {
                        line.grid x1=(LEFT) x2=(x(most)) y1=(y(value)) y2=(y(value)) {}
                        text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" { (prefixed(value)) }
                    }
                    text x="340" y="325" text-anchor="middle" { (counted) " FLOP for each byte of DRAM traffic" }
                    text x="10" y="10" { (counted) " FLOP/s" }
                    polyline.roof points=(roof.join(" ")) {}
                    @if rate > 0.0 { circle.used cx=(x(intensity)) cy=(y(rate)) r="6" {} }
                }
                figcaption { (caption) }
            }
        }
    }
}

//! The data's gradient as one product for each tap, added where that tap read. No work goes to padding or to the gaps
//! of a stride.

use super::Convolution;
use super::implicit::{COLUMNS, ROWS, of_group, plan};
use super::window::{part, with_channels};
use crate::panel::{self, Panel};
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::Product;
use rukh_tensor::tiles::{Tiles, even_part, lens_of, offsets, packed_strides, parts, points};
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};
use std::ops::Range;

/// Values in a copy of the output's gradient, unless one channel needs more.
const GRADIENTS: usize = 64 << 10;
const TAPS_AT_ONCE: usize = 16;

pub(super) fn data(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, axes } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let filter = shape.filter();
    let sparseness = axes.iter().fold(1, |product: usize, axis| product.saturating_mul(axis.stride)).min(COLUMNS);
    let rows = (ROWS * sparseness).min(ROWS * COLUMNS / inputs.clamp(simd.panel::<f32>(), COLUMNS));
    let (tiles, columns) =
        plan(team, shape.groups(), &[shape.x[0], shape.x[2], shape.x[3], shape.x[4]], rows, inputs, 1);
    let tap_tiles = Tiles::new(&filter, TAPS_AT_ONCE);

    let tasks = Tiles::of_size(&[shape.groups(), tiles.count(), inputs], &[1, 1, columns]);
    team.for_each(tasks.count(), |task| {
        let task = tasks.get(task);
        let group = task[0].start;
        let pixels = tiles.get(task[1].start);
        let panels = panel::cut::<f32>(simd, task[2].clone());
        let size = tiles.volume() * simd.panel::<f32>();
        let mut sums = Scratch::<f32>::zeroed(panels.len() * size);

        let readers = |axis: usize, tap| shape.readers(axis, tap, &pixels[1 + axis]);
        let sources = shape.sources(&pixels);
        let source_strides = packed_strides(&lens_of(&sources), 1);
        let pixel_strides = packed_strides(&lens_of(&pixels), 1);
        // For a tap: where its readers are among the sources, and what they read among the pixels.
        let tables = |tap: &[usize], width: usize| {
            let mut lens = [pixels[0].len(); 4];
            let mut steps = [pixel_strides[0] * width; 4];
            let mut row = 0;
            let mut target = 0;
            for (axis, &tap) in tap.iter().enumerate() {
                let readers = Some(readers(axis, tap)).filter(|readers| !readers.is_empty())?;
                lens[1 + axis] = readers.len();
                steps[1 + axis] = axes[axis].stride * pixel_strides[1 + axis] * width;
                row += (readers.start - sources[1 + axis].start) * source_strides[1 + axis];
                target +=
                    (axes[axis].input(readers.start, tap) as usize - pixels[1 + axis].start) * pixel_strides[1 + axis];
            }
            Some((offsets(row, &lens, &source_strides), offsets(target * width, &lens, &steps)))
        };

        let plane = pitch::<f32>(lens_of(&sources).iter().product());
        let depth = even_part(outputs, (GRADIENTS / plane).min(128), 1);
        let tap_size = pitch::<f32>(depth * simd.panel::<f32>());
        let mut gradients = Scratch::new(depth * plane);
        let mut weights = Scratch::new(tap_tiles.volume() * tap_size);
        for channels in
            parts(of_group(group, outputs, &(0..outputs)), depth).filter(|_| !sources.iter().any(Range::is_empty))
        {
            let from = part(y, &sources, channels.clone());
            simd.copy(&from, &Tensor::new(&mut gradients, from.lens(), &with_channels(&source_strides, plane)));
            let steps = &offsets(0, &[channels.len()], &[plane]);
            for (panel @ &Panel { width, .. }, c) in panels.iter().zip(sums.chunks_mut(size)) {
                panel.clear_gaps(&mut weights);
                for taps in tap_tiles.iter() {
                    let from = w.tile(0, &[channels.clone(), panel.columns.clone()]).tile(2, &taps);
                    let tap_strides = packed_strides(&lens_of(&taps), tap_size);
                    let strides = [width, 1, tap_strides[0], tap_strides[1], tap_strides[2]];
                    simd.copy(&from, &Tensor::new(&mut weights, from.lens(), &strides));
                    for (tap, b) in points(&taps).zip(weights.chunks(tap_size)) {
                        if let Some((rows, targets)) = &tables(&tap, width) {
                            Product {
                                a: &gradients,
                                rows,
                                steps,
                                b,
                                width,
                                c,
                                targets: Some(targets),
                                accumulate: true,
                            }
                            .run(simd);
                        }
                    }
                }
            }
        }
        for (panel, sums) in panels.iter().zip(sums.chunks_mut(size)) {
            let strides = with_channels(&packed_strides(&lens_of(&pixels), panel.width), 1);
            blend.store(simd, sums, &strides, &part(x, &pixels, of_group(group, inputs, &panel.columns)));
        }
    });
}

//! Gathers a `wgmma`'s operands, and writes its sums. Nothing here orders or checks anything.

use super::Step;
use super::cluster::Cluster;
use super::fragment::stacked;
use crate::decode::matrix_op::{WARPGROUP, WgmmaA};
use crate::event::{At, Event, Factor, Holder, IssuedWgmma, Observer, Product};
use crate::matrix::{Element, Matrix, Tile};
use crate::numeric::from_bytes;
use crate::report::FaultKind;

/// The multiplications that take about as long as a step.
const PRODUCTS_PER_STEP: usize = 8;

impl<O: Observer> Cluster<'_, O> {
    /// Does the whole warpgroup's work at once. Its tiles are known to lie in shared memory.
    pub fn multiply_in_warpgroup(&mut self, at: At, issued: &IssuedWgmma<'_>) -> Step {
        let (mode, form) = (self.context.wgmma, issued.ops[0].form);
        if let Some(swizzle) = mode.traps_without
            && issued.tiles().all(|tile| tile.swizzle != swizzle)
        {
            let what = format!("issues a wgmma here with no descriptor that names {swizzle}");
            return Err(self.fault(at, FaultKind::Trap, None, &what));
        }
        let has_scales = !matches!(form.arithmetic.d, Element::Integer(_));
        let negates = form.negates != (mode.is_negated && has_scales);
        // Whoever follows bytes must be told of every factor.
        let may_skip_zeros = mode.is_sparse && !self.context.memory.is_following();
        if !(may_skip_zeros && self.multiply_sparsely(issued, negates)) {
            self.multiply_densely(issued, negates);
        }
        Ok(())
    }

    #[inline(never)]
    fn multiply_densely(&mut self, issued: &IssuedWgmma<'_>, negates: bool) {
        let (first, form) = (issued.first_warp, issued.ops[0].form);
        let block = self.warps[first].block;
        let b = self.read_tile(block, &issued.b);
        let mut a = match &issued.a {
            Some(tile) => self.read_tile(block, tile),
            None => Matrix::zeros(64, b.columns),
        };
        let mut sums = stacked(&issued.ops[0].sums, WARPGROUP);
        let (a_share, share) = (16 * a.columns, 16 * form.n);
        for (n, op) in issued.ops.iter().enumerate() {
            let registers = &self.warps[first + n].registers;
            if let WgmmaA::Registers(fragment) = &op.a {
                registers.read_fragment(fragment, &mut a.values[n * a_share..]);
            }
            if issued.accumulates {
                registers.read_fragment(&op.sums, &mut sums.values[n * share..]);
            }
        }
        if negates {
            a.values.iter_mut().for_each(|value| *value = -*value);
        }
        if self.is_watched {
            self.announce_products(issued, &a, &b);
        }
        form.arithmetic.multiply_add(&a, &b, &mut sums);
        self.charge_for_product(&a, &sums);
        for (n, op) in issued.ops.iter().enumerate() {
            let registers = &mut self.warps[first + n].registers;
            registers.write_fragment(&op.sums, &sums.values[n * share..]);
        }
    }

    pub fn charge_for_product(&mut self, a: &Matrix, sums: &Matrix) {
        self.charge((sums.values.len() * a.columns / PRODUCTS_PER_STEP) as u64);
    }

    #[cold]
    fn announce_products(&mut self, issued: &IssuedWgmma<'_>, a: &Matrix, b: &Matrix) {
        let shares = issued.ops.iter().zip(a.values.chunks(16 * a.columns));
        for (n, (op, values)) in shares.enumerate() {
            let holder = match (&op.a, &issued.a) {
                (WgmmaA::Registers(fragment), _) => Holder::Registers(fragment),
                (_, Some(tile)) => Holder::Shared {
                    tile,
                    first_row: 16 * n,
                },
                (_, None) => continue,
            };
            let product = &Product {
                a: Factor { holder, values },
                b: Factor {
                    holder: Holder::Shared {
                        tile: &issued.b,
                        first_row: 0,
                    },
                    values: &b.values,
                },
                c: issued.accumulates.then_some(&op.sums),
                d: &op.sums,
                depth: a.columns,
            };
            let warp = issued.first_warp + n;
            self.emit(Event::Product { warp, product });
        }
    }

    fn read_tile(&self, block: usize, tile: &Tile) -> Matrix {
        let bytes = self.blocks[block].bytes(0..self.context.shared_allocated);
        let (mut matrix, size) = (
            Matrix::zeros(tile.rows, tile.columns()),
            tile.element.bits() / 8,
        );
        tile.for_each_element(|address, place| {
            matrix.values[place] = tile.element.decode(from_bytes(&bytes[address..][..size]));
        });
        matrix
    }
}

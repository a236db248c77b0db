//! Products of matrices, from shuffles and multiply-adds. A card's own matrix units would sum in another order.

use super::{Emitter, Parts};
use rukh_ir::{Arithmetic, Op, Product, Value};
use rustc_hash::FxHashMap;

impl<'w> Emitter<'w> {
    pub(super) fn product(&self, value: Value, product: Product) {
        let lanes = self.function.header.lanes as usize;
        let [size, blocks, depth] = [product.size, product.blocks, product.depth].map(usize::from);
        let (factors, addends) = self.function[value].args.split_at(2 * depth);
        let (of_a, of_b) = factors.split_at(depth);
        // Each result needs the same elements of `B`.
        let mut fetched = FxHashMap::<(Value, Vec<u64>), Parts<'w>>::default();
        let mut fetch = |source: Value, holders: Vec<u64>| {
            let each_part = |(_, holders): &(Value, Vec<u64>)| {
                (0..self.parts).map(|part| self.fixed_shuffle(&self.all_parts(source), holders, part)).collect()
            };
            fetched.entry((source, holders)).or_insert_with_key(each_part).clone()
        };
        let mut results = Vec::new();
        for (result, &addend) in addends.iter().enumerate() {
            let mut sums = self.all_parts(addend);
            for first_group in (0..lanes / size).step_by(blocks) {
                let holders = |is_of_a: bool| {
                    let of_lane = |lane: usize| {
                        let (block, row) = product.row(lanes, result, lane / size);
                        ((first_group + block) * size + if is_of_a { row } else { lane } % size) as u64
                    };
                    (0..lanes).map(of_lane).collect()
                };
                for (&a, &b) in of_a.iter().zip(of_b) {
                    let pairs = fetch(a, holders(true)).into_iter().zip(fetch(b, holders(false)));
                    for (sum, (a, b)) in sums.iter_mut().zip(pairs) {
                        *sum = match product.arithmetic {
                            Arithmetic::Integer => {
                                *sum + self.operation(Op::DotHalves, product.element_type(), &[a, b])
                            }
                            _ => self.operation(Op::Fma, product.element_type(), &[a, b, *sum]),
                        };
                    }
                }
            }
            results.push(sums);
        }
        self.elements.borrow_mut().insert(value, results);
    }
}

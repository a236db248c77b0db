//! Turns registers into SSA values.
//!
//! **Needs** a lifted function, in which no edge leads to the entry block.
//!
//! **Sound because** nothing but the function sees a wave's registers until control leaves it. Each join gets a phi for
//! each register that is live there, and each exit writes back every register that may have changed.
//!
//! **Gives up on** the registers that an index may reach: all from the lowest base of an indexed access on.

use crate::rebuild::{Rebuild, Terms, rebuild};
use rukh_ir::{BlockId, End, Flow, Function, Kind, Reg, Term, Value};
use std::collections::{BTreeMap, BTreeSet};

type Registers<'b> = BTreeMap<Reg, Term<'b>>;

/// Reads each register that matters once, at the entry, and writes back the changed ones where control leaves.
/// Registers that an index may reach stay as they are. Markers go.
pub fn promote(lifted: &Function) -> Function {
    let flow = Flow::new(lifted);
    let usage = Usage::new(lifted, &flow);
    rebuild(lifted, |rebuild| {
        let builder = rebuild.builder;
        let at_entry: Registers<'_> = usage.live_in[0].iter().map(|&reg| (reg, builder.read(reg))).collect();
        let mut at_end: Vec<Registers<'_>> = vec![Registers::new(); lifted.block_count()];
        let mut phis = Vec::new();
        for &block in &flow.order {
            builder.switch_to(block);
            let mut new_phi = |reg| {
                let phi =
                    builder.phi(lifted.header.register_type(reg), matches!(reg, Reg::Vector(_)), reg == Reg::Exec);
                phis.push((block, reg, phi));
                (reg, phi)
            };
            let mut registers = match lifted[block].predecessors[..] {
                [] => at_entry.clone(),
                [only] => at_end[only.index()].clone(),
                _ => usage.live_in[block.index()].iter().map(|&reg| new_phi(reg)).collect(),
            };
            usage.bodies[block.index()].iter().for_each(|&value| promote_one(rebuild, &usage, &mut registers, value));
            if matches!(lifted[block].end, End::Leave(..)) {
                let changed = registers
                    .iter()
                    .filter(|&(reg, value)| usage.written.contains(reg) && at_entry.get(reg) != Some(value));
                changed.for_each(|(&reg, &value)| builder.write(reg, value));
            }
            at_end[block.index()] = registers;
        }
        for (block, reg, phi) in phis {
            let args: Terms<'_> = lifted[block].predecessors.iter().map(|from| at_end[from.index()][&reg]).collect();
            builder.set_incoming(phi, &args);
        }
        rebuild.copy_ends(&flow);
    })
}

fn promote_one<'b>(rebuild: &mut Rebuild<'_, 'b>, usage: &Usage, registers: &mut Registers<'b>, value: Value) {
    let inst = &rebuild.old[value];
    match inst.kind {
        Kind::Read(reg) if usage.is_promoted(reg) => rebuild.set(value, registers[&reg]),
        Kind::Write(reg) if usage.is_promoted(reg) => drop(registers.insert(reg, rebuild.get(inst.args[0]))),
        Kind::Marker(_) => {}
        _ => rebuild.copy(value),
    }
}

struct Usage {
    bodies: Vec<Vec<Value>>,
    /// The first scalar and the first vector register that an index may reach.
    indexed_from: (u16, u16),
    written: BTreeSet<Reg>,
    live_in: Vec<BTreeSet<Reg>>,
}

impl Usage {
    fn new(lifted: &Function, flow: &Flow) -> Self {
        let mut bodies = vec![Vec::new(); lifted.block_count()];
        let mut indexed_from = (u16::MAX, u16::MAX);
        let live = flow.live_values(lifted);
        for value in lifted.values().filter(|value| live[value.index()]) {
            // A pure value that was first made in another block is copied when it is asked for.
            bodies[lifted[value].block.index()].push(value);
            match lifted[value].kind {
                Kind::ReadIndexed(Reg::Scalar(n)) | Kind::WriteIndexed(Reg::Scalar(n)) => {
                    indexed_from.0 = indexed_from.0.min(n)
                }
                Kind::ReadIndexed(Reg::Vector(n)) | Kind::WriteIndexed(Reg::Vector(n)) => {
                    indexed_from.1 = indexed_from.1.min(n)
                }
                _ => {}
            }
        }
        let mut usage = Self { bodies, indexed_from, written: BTreeSet::new(), live_in: Vec::new() };
        usage.find_liveness(lifted, flow);
        usage
    }

    fn is_promoted(&self, reg: Reg) -> bool {
        match reg {
            Reg::Scalar(number) => number < self.indexed_from.0,
            Reg::Vector(number) => number < self.indexed_from.1,
            Reg::Exec | Reg::Scc | Reg::Mode => true,
            // A fault's report reads them.
            Reg::Link(_) => false,
        }
    }

    fn find_liveness(&mut self, lifted: &Function, flow: &Flow) {
        let mut killed = vec![BTreeSet::new(); lifted.block_count()];
        let mut pending: Vec<(BlockId, Reg)> = Vec::new();
        for &block in &flow.order {
            for &value in &self.bodies[block.index()] {
                match lifted[value].kind {
                    Kind::Read(reg) if self.is_promoted(reg) && !killed[block.index()].contains(&reg) => {
                        pending.push((block, reg))
                    }
                    Kind::Write(reg) if self.is_promoted(reg) => drop(killed[block.index()].insert(reg)),
                    _ => {}
                }
            }
        }
        self.written = killed.iter().flatten().copied().collect();
        for &block in flow.order.iter().filter(|&&block| matches!(lifted[block].end, End::Leave(..))) {
            pending.extend(self.written.difference(&killed[block.index()]).map(|&reg| (block, reg)));
        }
        self.live_in = vec![BTreeSet::new(); lifted.block_count()];
        while let Some((block, reg)) = pending.pop() {
            if self.live_in[block.index()].insert(reg) {
                let from = lifted[block].predecessors.iter().filter(|from| !killed[from.index()].contains(&reg));
                pending.extend(from.map(|&from| (from, reg)));
            }
        }
    }
}

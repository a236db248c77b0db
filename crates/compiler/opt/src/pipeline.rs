//! The passes by name, and the order in which they run.

use crate::rebuild::rebuild;
use crate::{addresses, aperture, demand, flushes, forward, fuse_atomic, fuse_division, induction, lane_phis};
use crate::{pair_phis, pair_waves, prefetch, promote, simplify, stack};
use rukh_ir::{Flow, Function, Kind, verify};

/// The passes that expose work for each other run at most so often.
const ROUNDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// For the interpreter only, in place of `Promote`.
    Forward,
    /// For an inlined region only, before `Promote` and after the passes that prove its claims.
    Stack,
    ConcludeStack,
    Promote,
    Simplify,
    LanePhis,
    Demand,
    PairPhis,
    Induction,
    FuseDivision,
    Aperture,
    FuseAtomic,
    PairWaves,
    Flushes,
    Addresses,
    Prefetch,
}

impl Pass {
    pub const ALL: [Self; 16] = [
        Self::Forward,
        Self::Stack,
        Self::ConcludeStack,
        Self::Promote,
        Self::Simplify,
        Self::LanePhis,
        Self::Demand,
        Self::PairPhis,
        Self::Induction,
        Self::FuseDivision,
        Self::Aperture,
        Self::FuseAtomic,
        Self::PairWaves,
        Self::Flushes,
        Self::Addresses,
        Self::Prefetch,
    ];

    /// That of its module, and of its file tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::Stack => "stack",
            Self::ConcludeStack => "conclude_stack",
            Self::Promote => "promote",
            Self::LanePhis => "lane_phis",
            Self::Simplify => "simplify",
            Self::Demand => "demand",
            Self::PairPhis => "pair_phis",
            Self::Induction => "induction",
            Self::FuseDivision => "fuse_division",
            Self::Aperture => "aperture",
            Self::FuseAtomic => "fuse_atomic",
            Self::PairWaves => "pair_waves",
            Self::Flushes => "flushes",
            Self::Addresses => "addresses",
            Self::Prefetch => "prefetch",
        }
    }

    /// Reads names with commas between them, or `all`.
    pub fn list(names: &str) -> Result<Vec<Self>, String> {
        if names == "all" {
            return Ok(Self::ALL.to_vec());
        }
        let named = |name: &str| {
            let pass = Self::ALL.into_iter().find(|pass| pass.name() == name);
            pass.ok_or_else(|| format!("no pass is called `{name}`"))
        };
        names.split(',').map(str::trim).filter(|name| !name.is_empty()).map(named).collect()
    }
}

/// Turns a lifted region into what the JIT compiles, with every pass on. See [`Pipeline::paired_words`].
pub fn optimize(lifted: &Function, paired_words: Option<u32>) -> Function {
    Pipeline { paired_words, ..Pipeline::default() }.optimize(lifted)
}

/// Is told of each pass that has made a new function.
type Watcher<'p> = &'p mut dyn FnMut(Pass, &Function);

#[derive(Default)]
pub struct Pipeline<'p> {
    /// With this, the result may run two waves as one, and then has twice the lanes. No loop without a barrier then
    /// carries more than so many words for each lane.
    pub paired_words: Option<u32>,
    /// The passes that are switched off.
    pub skipped: &'p [Pass],
    pub after_each: Option<Watcher<'p>>,
}

impl Pipeline<'_> {
    pub fn optimize(&mut self, lifted: &Function) -> Function {
        let promoted = self.run(Pass::Promote, lifted).unwrap_or_else(|| lifted.clone());
        let settled = self.settle(promoted);
        self.finish(settled)
    }

    /// For a region that was lifted with its callees. `None` if its claims cannot be proved.
    pub fn optimize_inlined(&mut self, lifted: &Function) -> Option<Function> {
        let claims =
            |function: &Function| function.values().filter(|&value| function[value].kind == Kind::Claim).count();
        let in_registers = self.run(Pass::Stack, lifted)?;
        let mut function = self.run(Pass::Promote, &in_registers)?;
        loop {
            let before = claims(&function);
            function = self.settle(function);
            if [0, before].contains(&claims(&function)) {
                break;
            }
        }
        let concluded = self.run(Pass::ConcludeStack, &function)?;
        let settled = self.settle(concluded);
        Some(self.finish(settled))
    }

    fn finish(&mut self, mut function: Function) -> Function {
        for pass in [Pass::Aperture, Pass::FuseAtomic] {
            if let Some(changed) = self.run(pass, &function) {
                function = self.settle(changed);
            }
        }
        function = match self.run(Pass::PairWaves, &function) {
            Some(paired) => self.settle(paired),
            None => without_active(&function),
        };
        for pass in [Pass::Flushes, Pass::Simplify, Pass::Addresses, Pass::Prefetch] {
            function = self.apply(pass, function);
        }
        function
    }

    /// `None` if the pass is off, or found nothing to do.
    ///
    /// # Panics
    ///
    /// If the result breaks a rule of the IR, in a debug build or while someone watches.
    pub fn run(&mut self, pass: Pass, function: &Function) -> Option<Function> {
        // Observers must see the accesses that the machine code makes, wave by wave.
        let hides_accesses = matches!(pass, Pass::FuseAtomic | Pass::PairWaves);
        if self.skipped.contains(&pass) || hides_accesses && function.header.is_observed {
            return None;
        }
        let result = match pass {
            Pass::Forward => forward::forward(function),
            Pass::Stack => stack::to_registers(function)?,
            Pass::ConcludeStack => stack::conclude(function)?,
            Pass::LanePhis => lane_phis::split_lanes(function)?,
            Pass::Promote => promote::promote(function),
            Pass::Simplify => simplify::simplify(function.clone()),
            Pass::Demand => demand::narrow(function)?,
            Pass::PairPhis => pair_phis::pair_phis(function)?,
            Pass::Induction => induction::split_phis(function)?,
            Pass::FuseDivision => fuse_division::fuse(function),
            Pass::Aperture => aperture::resolve(function)?,
            Pass::FuseAtomic => fuse_atomic::fuse(function)?,
            Pass::PairWaves => pair_waves::pair(function, self.paired_words?)?,
            Pass::Flushes => flushes::leave_to_cpu(function)?,
            Pass::Addresses => addresses::analyze(function),
            Pass::Prefetch => prefetch::add_hints(function),
        };
        if let Some(watcher) = &mut self.after_each {
            watcher(pass, &result);
        }
        if (cfg!(debug_assertions) || self.after_each.is_some())
            && let Err(rule) = verify(&result)
        {
            panic!("`{}` broke the IR: {rule}", pass.name());
        }
        Some(result)
    }

    fn apply(&mut self, pass: Pass, function: Function) -> Function {
        self.run(pass, &function).unwrap_or(function)
    }

    fn settle(&mut self, function: Function) -> Function {
        let mut function = self.apply(Pass::Simplify, function);
        for _ in 0..ROUNDS {
            let before = function.values().len();
            for pass in [Pass::LanePhis, Pass::Demand, Pass::PairPhis, Pass::Induction] {
                if let Some(changed) = self.run(pass, &function) {
                    function = self.apply(Pass::Simplify, changed);
                }
            }
            if function.values().len() == before {
                break;
            }
        }
        self.apply(Pass::FuseDivision, function)
    }
}

/// The marks of the active lanes serve `pair_waves` alone, and no engine knows them.
fn without_active(function: &Function) -> Function {
    rebuild(function, |rebuild| {
        rebuild.run(&Flow::new(function), |rebuild, value| {
            (function[value].kind == Kind::Active).then(|| rebuild.builder.word(0))
        });
    })
}

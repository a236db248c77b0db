//! Boolean functions as reduced, ordered decision diagrams: equal functions get equal handles.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Formula(u32);

pub(crate) const NEVER: Formula = Formula(0);
pub(crate) const ALWAYS: Formula = Formula(1);

/// Lower variables lie nearer the root.
pub(crate) type Variable = u64;

/// A variable, and the function where it is false and where it is true.
type Node = (Variable, Formula, Formula);

/// Diagrams can grow exponentially. This bounds the time and the memory that one analysis takes from the program.
const MOST_STEPS: usize = 2_000_000;

pub(crate) struct Formulas {
    nodes: Vec<Node>,
    handles: FxHashMap<Node, Formula>,
    choices: FxHashMap<[Formula; 3], Formula>,
}

impl Formulas {
    pub fn new() -> Self {
        let leaves = vec![(Variable::MAX, NEVER, NEVER), (Variable::MAX, ALWAYS, ALWAYS)];
        Self { nodes: leaves, handles: FxHashMap::default(), choices: FxHashMap::default() }
    }

    /// Once this holds, results mean nothing, and the caller must drop all that it has derived.
    pub fn is_exhausted(&self) -> bool {
        self.choices.len() >= MOST_STEPS
    }

    fn node(&mut self, node @ (_, low, high): Node) -> Formula {
        if low == high {
            return low;
        }
        *self.handles.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Formula(self.nodes.len() as u32 - 1)
        })
    }

    pub fn variable(&mut self, variable: Variable) -> Formula {
        self.node((variable, NEVER, ALWAYS))
    }

    pub fn choose(&mut self, condition: Formula, then: Formula, otherwise: Formula) -> Formula {
        let all = [condition, then, otherwise];
        match all {
            [ALWAYS, ..] => return then,
            [NEVER, ..] => return otherwise,
            [_, ALWAYS, NEVER] => return condition,
            _ if then == otherwise => return then,
            _ if self.is_exhausted() => return ALWAYS,
            _ => {}
        }
        if let Some(&known) = self.choices.get(&all) {
            return known;
        }
        let nodes = all.map(|formula| self.nodes[formula.0 as usize]);
        let top = nodes[0].0.min(nodes[1].0).min(nodes[2].0);
        let [low, high] = [false, true].map(|side| {
            let half = |at: usize| match nodes[at] {
                (variable, ..) if variable != top => all[at],
                (_, low, high) => [low, high][usize::from(side)],
            };
            self.choose(half(0), half(1), half(2))
        });
        let result = self.node((top, low, high));
        self.choices.insert(all, result);
        result
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a.min(b), a.max(b), NEVER)
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a.min(b), ALWAYS, a.max(b))
    }

    pub fn and_not(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(b, NEVER, a)
    }

    pub fn xor(&mut self, a: Formula, b: Formula) -> Formula {
        let inverse = self.and_not(ALWAYS, b);
        self.choose(a, inverse, b)
    }

    pub fn implies(&mut self, a: Formula, b: Formula) -> bool {
        self.and_not(a, b) == NEVER
    }

    /// True wherever some setting of the variables from `first` on makes `formula` true.
    pub fn forget_from(&mut self, formula: Formula, first: Variable) -> Formula {
        self.forget(formula, first, &mut FxHashMap::default())
    }

    fn forget(&mut self, formula: Formula, first: Variable, done: &mut FxHashMap<Formula, Formula>) -> Formula {
        let (variable, low, high) = self.nodes[formula.0 as usize];
        if variable >= first {
            return if formula == NEVER { NEVER } else { ALWAYS };
        }
        if let Some(&known) = done.get(&formula) {
            return known;
        }
        let node = (variable, self.forget(low, first, done), self.forget(high, first, done));
        *done.entry(formula).insert_entry(self.node(node)).get()
    }

    /// Whether the diagram has more than `limit` nodes. Callers give up on those.
    pub fn is_larger_than(&self, formula: Formula, limit: usize) -> bool {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending = vec![formula];
        while let Some(next) = pending.pop().filter(|_| seen.len() <= limit) {
            if next > ALWAYS && seen.insert(next) {
                let (_, low, high) = self.nodes[next.0 as usize];
                pending.extend([low, high]);
            }
        }
        seen.len() > limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With all first variables before all second ones, the diagram doubles with each pair.
    fn any_of_pairs(count: u64) -> Formulas {
        let mut formulas = Formulas::new();
        let mut any = NEVER;
        for number in 0..count {
            let [first, second] = [number, count + number].map(|variable| formulas.variable(variable));
            let both = formulas.and(first, second);
            any = formulas.or(any, both);
        }
        formulas
    }

    #[test]
    fn a_diagram_that_grows_exponentially_is_given_up() {
        assert!(!any_of_pairs(10).is_exhausted());
        let huge = any_of_pairs(60);
        assert!(huge.is_exhausted() && huge.nodes.len() < 2 * MOST_STEPS);
    }
}

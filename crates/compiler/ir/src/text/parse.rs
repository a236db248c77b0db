//! Reads the text form. Nothing is folded, so the function is just what the text says.
//!
//! A word is read by making every variant that its numbers allow, and seeing which of them the printer spells so.

use super::{access_word, kind_word, word};
use crate::{
    Access, Action, Arithmetic, Atomic, Block, BlockId, Builder, End, Exit, Function, Header, Input, Kind, LaunchWord,
    Op, Product, Reg, Rows, Space, Term, Trap, Type,
};
use rustc_hash::FxHashMap;
use std::fmt::Debug;
use std::str::FromStr;

type Parsed<T> = Result<T, String>;

impl FromStr for Function {
    type Err = String;

    /// It does not [`verify`](crate::verify) the result.
    fn from_str(text: &str) -> Parsed<Self> {
        let lines: Vec<_> = text.lines().zip(1..).filter_map(|(text, number)| Line::new(text, number)).collect();
        let (first, body) = lines.split_first().ok_or("there is no function")?;
        let header = first.read(header)?;
        let mut blocks = Vec::new();
        for line in body.iter().filter(|line| line.is_label) {
            line.read(|words| add_block(&mut blocks, words))?;
        }

        let block_count = blocks.len();
        let builder = Builder::with_blocks(header, blocks, None);
        let mut parser = Parser { builder: &builder, block_count, block: None, values: FxHashMap::default() };
        let mut phis = Vec::new();
        for line in body {
            if line.is_label {
                line.read(|words| parser.start_block(words))?;
            } else if let Some((phi, operands)) = line.read(|words| parser.statement(words))? {
                phis.push((line, phi, operands));
            }
        }
        for (line, phi, operands) in phis {
            builder.set_incoming(phi, &line.read(|_| parser.operands(operands))?);
        }
        Ok(builder.finish())
    }
}

struct Line<'t> {
    number: usize,
    is_label: bool,
    words: Vec<&'t str>,
}

impl<'t> Line<'t> {
    /// `None` for an empty line. Spaces and commas part words, except between brackets.
    fn new(text: &'t str, number: usize) -> Option<Self> {
        let code = text.split(';').next()?.trim();
        let mut depth = 0;
        let is_separator = |letter| {
            depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
            depth == 0 && matches!(letter, ' ' | ',')
        };
        let words: Vec<_> = code.trim_end_matches(':').split(is_separator).filter(|word| !word.is_empty()).collect();
        (!words.is_empty()).then(|| Self { number, is_label: code.ends_with(':'), words })
    }

    fn read<'l, T>(&'l self, parse: impl FnOnce(&'l [&'t str]) -> Parsed<T>) -> Parsed<T> {
        parse(&self.words).map_err(|error| format!("line {}: {error}", self.number))
    }
}

fn unexpected<T>(text: &str) -> Parsed<T> {
    Err(format!("unexpected `{text}`"))
}

fn number<T: TryFrom<i128>>(text: &str) -> Parsed<T> {
    let wide = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    wide.ok().and_then(|wide| T::try_from(wide).ok()).ok_or_else(|| format!("`{text}` is no number that fits here"))
}

/// The decimal numbers within a word, and zeros after them.
fn numbers_in(text: &str) -> [u32; 4] {
    let mut found = text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    std::array::from_fn(|_| found.next().unwrap_or(0))
}

fn one_of<T: Debug>(text: &str, variants: impl IntoIterator<Item = T>) -> Parsed<T> {
    variants.into_iter().find(|variant| word(variant) == text).map_or_else(|| unexpected(text), Ok)
}

/// Splits `name=value`. A bare name has an empty value.
fn attribute(text: &str) -> (&str, &str) {
    text.split_once('=').unwrap_or((text, ""))
}

fn header(words: &[&str]) -> Parsed<Header> {
    if words[0] != "function" {
        return unexpected(words[0]);
    }
    let mut header = Header { lanes: 32, max_waves: 1, ..Header::default() };
    for text in &words[1..] {
        match attribute(text) {
            ("lanes", lanes @ ("32" | "64")) => header.lanes = number(lanes)?,
            ("waves", waves) if waves != "0" => header.max_waves = number(waves)?,
            ("registers", registers) => header.vector_registers = number(registers)?,
            ("launch", bytes) => header.launch_bytes = number(bytes)?,
            ("private", bytes) => header.private_bytes = number(bytes)?,
            ("lds", bytes) => header.lds_bytes = Some(number(bytes)?),
            ("flushing", "") => header.reads_denormals_as_zero = true,
            ("card", "") => header.is_for_card = true,
            ("observed", "") => header.is_observed = true,
            ("exact", "") => header.exact_bounds = true,
            (offset, known) if offset.starts_with('@') => {
                let [first, second, ..] = numbers_in(known);
                let axis = first as u8;
                let known = one_of(
                    known,
                    [LaunchWord::Is(first), LaunchWord::Groups(axis), LaunchWord::Threads(axis, second)],
                )?;
                let place = header.launch_words.iter_mut().find(|place| place.is_none()).ok_or("too many words")?;
                *place = Some((number(&offset[1..])?, known));
            }
            _ => return unexpected(text),
        }
    }
    Ok(header)
}

fn block_id(text: &str) -> Parsed<BlockId> {
    text.strip_prefix('b').map_or_else(|| unexpected(text), number).map(BlockId)
}

/// A block and its predecessors.
fn label(text: &str) -> Parsed<(BlockId, Vec<BlockId>)> {
    let Some((name, list)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) else {
        return unexpected(text);
    };
    let predecessors = list.split([',', ' ']).filter(|name| !name.is_empty()).map(block_id).collect::<Parsed<_>>()?;
    Ok((block_id(name)?, predecessors))
}

fn pc(words: &[&str]) -> Parsed<u32> {
    match words {
        [] => Ok(0),
        [only] if attribute(only).0 == "pc" => number(attribute(only).1),
        _ => unexpected(&words.join(" ")),
    }
}

/// Numbers that the text leaves out become unreachable blocks.
fn add_block(blocks: &mut Vec<Block>, words: &[&str]) -> Parsed<()> {
    let (id, predecessors) = label(words[0])?;
    let highest = predecessors.iter().fold(id, |highest, &other| highest.max(other));
    let unreachable = Block { predecessors: Vec::new(), end: End::Finish, pc: 0 };
    blocks.resize(blocks.len().max(highest.index() + 1), unreachable);
    blocks[id.index()] = Block { predecessors, end: End::Finish, pc: pc(&words[1..])? };
    Ok(())
}

fn kind(text: &str) -> Parsed<Kind> {
    use Kind::*;
    let [first, blocks, depth, height] = numbers_in(text);
    let mut kinds = vec![LaneBit, Ballot, ReadLane, Shuffle, Scatter, Signal, Signalled, Fence, Poll, Interrupt];
    kinds.extend([Prefetch, Clock, Claim, Active, Argument(first), Extract(first as u8), Marker(first)]);
    kinds.push(Notice(first));
    kinds.extend([false, true].map(|is_exec| Phi { is_exec }));
    kinds.extend(Trap::ALL.map(|trap| TrapIf(trap, first)));
    kinds.extend(self::Op::ALL.iter().copied().map(Op));
    kinds.extend(inputs(first as u8).map(Input));
    for reg in
        [Reg::Scalar(first as u16), Reg::Vector(first as u16), Reg::Exec, Reg::Scc, Reg::Mode, Reg::Link(first as u8)]
    {
        kinds.extend([Read(reg), Write(reg), ReadIndexed(reg), WriteIndexed(reg)]);
    }
    for arithmetic in [Arithmetic::Integer, Arithmetic::Single, Arithmetic::Double] {
        let [size, blocks, depth, height] = [first, blocks, depth, height].map(|number| number as u8);
        kinds.push(Product(self::Product { arithmetic, size, blocks, depth, height }));
    }
    kinds.into_iter().find(|&kind| kind_word(kind) == text).map_or_else(|| unexpected(text), Ok)
}

fn inputs(axis: u8) -> [Input; 6] {
    use Input::*;
    [LaunchData, CodeBase, GroupId(axis), GroupSize(axis), WaveIndex, Placement]
}

/// `None` if the word names no access.
fn action_and_space(text: &str) -> Option<(Action, Space)> {
    let space = one_of(text.rsplit_once('.')?.1, Space::ALL).ok()?;
    let combining = Op::ALL.iter().map(|&op| Action::Atomic(Atomic::Combine(op)));
    let mut all = Action::FIXED.into_iter().chain(combining).chain([Action::Image(numbers_in(text)[0] as u8)]);
    let action = all.find(|&action| access_word(action, space) == text)?;
    Some((action, space))
}

fn access(action: Action, space: Space, words: &[&str]) -> Parsed<Access> {
    let Some((count, size @ ("1" | "2" | "4" | "8"))) = words.first().and_then(|shape| shape.split_once('x')) else {
        return Err("an access needs a count and a size, as in `2x4`".to_owned());
    };
    let mut access = Access::new(space, action, number(size)?, number(count)?, 0);
    for text in &words[1..] {
        match (attribute(text), &mut access.rows) {
            (("pc", pc), _) => access.pc = number(pc)?,
            (("scale", scale), _) => access.scale = number(scale)?,
            (("signed", ""), _) => access.signed = true,
            (("coherent", ""), _) => access.coherent = true,
            (("rows", lanes), rows) => *rows = Some(Rows { lanes: number(lanes)?, stride: 0, has_pitch: false }),
            (("stride", stride), Some(rows)) => rows.stride = number(stride)?,
            (("pitched", ""), Some(rows)) => rows.has_pitch = true,
            _ => return unexpected(text),
        }
    }
    Ok(access)
}

fn is_operand(text: &str) -> bool {
    text.starts_with('%') || text.starts_with("0x")
}

/// What stands to the left of `=`.
struct Definition<'t> {
    name: &'t str,
    ty: Type,
    varying: bool,
}

impl<'t> Definition<'t> {
    fn new(text: &'t str) -> Parsed<Self> {
        let Some((name, ty)) = text.split_once(':') else {
            return Ok(Self { name: text, ty: Type::Void, varying: false });
        };
        let varying = ty.starts_with('v');
        Ok(Self { name, ty: one_of(&ty[usize::from(varying)..], [Type::Bool, Type::I32, Type::I64])?, varying })
    }
}

struct Parser<'t, 'b> {
    builder: &'b Builder,
    block_count: usize,
    /// The block that has begun and not ended.
    block: Option<BlockId>,
    values: FxHashMap<&'t str, Term<'b>>,
}

impl<'t, 'b> Parser<'t, 'b> {
    fn start_block(&mut self, words: &[&str]) -> Parsed<()> {
        let (block, _) = label(words[0])?;
        self.builder.switch_to(block);
        self.block.replace(block).map_or(Ok(()), |open| Err(format!("{open} has no end")))
    }

    /// A phi may name later values, so it is returned with its operands unread.
    fn statement<'l>(&mut self, words: &'l [&'t str]) -> Parsed<Option<(Term<'b>, &'l [&'t str])>> {
        let block = self.block.ok_or("this is in no block")?;
        if let Some(end) = self.end(words)? {
            self.builder.replace_end(block, end);
            self.block = None;
            return Ok(None);
        }
        let (definition, what, rest) = match words {
            [defined, "=", what, rest @ ..] => (Definition::new(defined)?, *what, rest),
            _ => (Definition::new("")?, words[0], &words[1..]),
        };
        let term = self.value(&definition, what, rest)?;
        if !definition.name.is_empty() && self.values.insert(definition.name, term).is_some() {
            return Err(format!("{} is defined twice", definition.name));
        }
        if definition.ty != Type::Void && term.varies() != definition.varying {
            return Err(format!("{} {}", definition.name, if term.varies() { "varies" } else { "is uniform" }));
        }
        Ok(term.kind().is_phi().then_some((term, rest)))
    }

    fn value(&self, definition: &Definition<'_>, what: &str, rest: &[&str]) -> Parsed<Term<'b>> {
        if what == "table" {
            return self.table(definition.ty, rest);
        }
        if let Some((action, space)) = action_and_space(what) {
            let (attributes, operands) = rest.split_at(rest.iter().take_while(|text| !is_operand(text)).count());
            let kind = Kind::Access(access(action, space, attributes)?);
            return Ok(self.builder.push(kind, Type::Void, &self.operands(operands)?));
        }
        match kind(what)? {
            Kind::Phi { is_exec } => Ok(self.builder.phi(definition.ty, definition.varying, is_exec)),
            kind @ (Kind::Op(_) | Kind::Extract(_)) if rest.len() != operand_count(kind) => {
                Err(format!("`{what}` takes {} operands", operand_count(kind)))
            }
            kind => Ok(self.builder.push(kind, definition.ty, &self.operands(rest)?)),
        }
    }

    /// A list that is shorter than the wave repeats.
    fn table(&self, ty: Type, words: &[&str]) -> Parsed<Term<'b>> {
        let lanes: Vec<u64> = match words {
            ["lane"] => (0..self.builder.header().lanes.into()).collect(),
            [list] => list.trim_matches(['[', ']']).split(',').map(str::trim).map(number).collect::<Parsed<_>>()?,
            _ => return unexpected(&words.join(" ")),
        };
        Ok(self.builder.table(ty, |lane| lanes[lane as usize % lanes.len()]))
    }

    /// `None` if the line is no end.
    fn end(&self, words: &[&str]) -> Parsed<Option<End>> {
        let target = |text: &str| match block_id(text)? {
            block if block.index() < self.block_count => Ok(block),
            block => Err(format!("there is no {block}")),
        };
        Ok(Some(match *words {
            ["goto", next] => End::Goto(target(next)?),
            ["barrier", next] => End::Barrier(target(next)?),
            ["branch", condition, then, otherwise] => {
                End::Branch(self.operand(condition)?.value(), target(then)?, target(otherwise)?)
            }
            ["leave", exit, pc] => {
                End::Leave(one_of(exit, [Exit::Branch, Exit::Barrier, Exit::Jump])?, self.operand(pc)?.value())
            }
            ["finish"] => End::Finish,
            ["trap", trap, ref rest @ ..] => End::Trap(one_of(trap, Trap::ALL)?, pc(rest)?),
            _ => return Ok(None),
        }))
    }

    fn operands(&self, words: &[&str]) -> Parsed<Vec<Term<'b>>> {
        words.iter().map(|text| self.operand(text)).collect()
    }

    fn operand(&self, text: &str) -> Parsed<Term<'b>> {
        if text.starts_with('%') {
            return self.values.get(text).copied().ok_or_else(|| format!("{text} is not defined"));
        }
        if let Ok(truth) = text.parse::<bool>() {
            return Ok(self.builder.constant(Type::Bool, truth.into()));
        }
        match text.strip_suffix("_i64") {
            Some(digits) => Ok(self.builder.constant(Type::I64, number(digits)?)),
            None => Ok(self.builder.word(number(text)?)),
        }
    }
}

/// For an operation or an `Extract`.
fn operand_count(kind: Kind) -> usize {
    let Kind::Op(op) = kind else { return 1 };
    op.signature(Type::I32).0.into_iter().filter(|&ty| ty != Type::Void).count()
}

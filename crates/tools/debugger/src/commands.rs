//! gdb's words for what a session can do, and the text of their results.

use crate::session::Session;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rukh_report::debugging::{Id, Question, Reason, Resume, Shown, Spot, Stop};
use rukh_report::terminal::printable;
use rukh_report::{Frame, source_lines};

/// Each with its short form and its help.
const COMMANDS: [(&str, &str, &str); 23] = [
    ("break", "b", "FILE:LINE, LINE or FUNCTION, and then maybe `if CONDITION`: stops there"),
    ("watch", "wa", "EXPRESSION: stops when a kernel changes that global or shared memory"),
    ("delete", "d", "[NUMBER]: removes a breakpoint or a watchpoint, or all"),
    ("run", "r", "[ARGUMENTS]: starts the program, also anew"),
    ("continue", "c", "goes on to the next stop"),
    ("next", "n", "runs the thread to its next line"),
    ("step", "s", "the same, and into calls"),
    ("stepi", "si", "runs one instruction"),
    ("finish", "fin", "runs until the function returns"),
    ("block", "bl", "X[,Y,Z]: runs until that workgroup has come here"),
    ("thread", "t", "X[,Y,Z]: chooses a thread of this workgroup"),
    ("backtrace", "bt", "lists the thread's calls"),
    ("where", "w", "the same"),
    ("frame", "f", "[NUMBER]: chooses one of those"),
    ("up", "u", "chooses the caller"),
    ("down", "do", "chooses the callee"),
    ("list", "l", "shows the source around the line"),
    ("print", "p", "EXPRESSION: shows a value; `*p@8` is eight elements, and `$v0` a register"),
    ("lanes", "la", "EXPRESSION: shows a value in each thread of the wave"),
    ("info", "i", "locals, args, registers, waves or breakpoints"),
    ("kill", "k", "ends the program"),
    ("quit", "q", "ends the program and the debugger"),
    ("help", "h", "shows this"),
];
const LISTED_LINES: u32 = 5;

pub enum Effect {
    Lines(Vec<String>),
    /// The program runs. After `stepi`, the next stop shows its instruction.
    Resumed(Resume),
    Quit,
}

/// The command's full name, and the rest of the line.
pub fn split(line: &str) -> Option<(&'static str, &str)> {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let is_meant = |(name, short, _): &&(&str, &str, &str)| {
        *short == word || name.starts_with(word) && word.len() >= 4 || *name == word
    };
    COMMANDS.iter().find(is_meant).map(|(name, ..)| (*name, rest.trim()))
}

pub fn id_text([x, y, z]: Id) -> String {
    format!("({x}, {y}, {z})")
}

fn parse_id(text: &str) -> Result<Id> {
    let parts = text.trim_matches(['(', ')']).split([',', ' ']).filter(|part| !part.is_empty());
    let numbers: Option<Vec<u32>> = parts.map(|part| part.parse().ok()).collect();
    let numbers = numbers.filter(|numbers| numbers.len() <= 3).with_context(|| format!("`{text}` is not X[,Y,Z]"))?;
    Ok([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(0)))
}

fn parse_spot(text: &str) -> Result<Spot> {
    ensure!(!text.is_empty(), "say where: FILE:LINE, LINE or FUNCTION");
    let (file, line) = text.rsplit_once(':').map_or((None, text), |(file, line)| (Some(file), line));
    let file = file.map(|file| file.trim_matches(['"', '\'']).to_owned());
    Ok(line.parse().map_or_else(|_| Spot::Function(text.to_owned()), |line| Spot::Line { file, line }))
}

pub fn spot_text(spot: &Spot) -> String {
    match spot {
        Spot::Line { file: Some(file), line } => format!("{file}:{line}"),
        Spot::Line { file: None, line } => format!("line {line}"),
        Spot::Function(name) => name.clone(),
    }
}

fn frame_text(frame: &Frame) -> String {
    let function = frame.function.as_deref().or(frame.module.as_deref()).unwrap_or("?");
    match frame.file.as_ref().zip(frame.line) {
        Some((file, line)) => format!("{function} at {file}:{line}"),
        None => function.to_owned(),
    }
}

/// So many lines on either side of the frame's too.
fn source_text(frame: &Frame, around: u32) -> Vec<String> {
    let Some((file, own)) = frame.file.as_ref().zip(frame.line) else { return Vec::new() };
    let lines = source_lines(file).zip(1u32..).take_while(|&(_, line)| line <= own + around);
    let mark = |line| if line == own && around > 0 { '>' } else { ' ' };
    lines
        .filter(|&(_, line)| line + around >= own)
        .map(|(text, line)| format!("{}{line:>4}  {text}", mark(line)))
        .collect()
}

/// Which thread is chosen, and where it is.
fn place_text(stop: &Stop, frame: usize) -> Vec<String> {
    let ids = [("block", stop.block), ("thread", stop.thread)].into_iter();
    let mut parts: Vec<_> = ids.filter_map(|(name, id)| Some(format!("{name} {}", id_text(id?)))).collect();
    parts.extend(stop.frames.get(frame).map(frame_text).or(stop.kernel.clone()));
    let source = stop.frames.get(frame).map(|frame| source_text(frame, 0)).unwrap_or_default();
    [parts.join(", ")].into_iter().chain(source).chain(stop.remark.iter().map(|it| format!("note: {it}"))).collect()
}

pub fn stop_text(session: &Session, how: Resume) -> Vec<String> {
    let Ok(stop) = session.stopped() else { return Vec::new() };
    let mut lines = place_text(stop, session.frame);
    match &stop.reason {
        Reason::Breakpoint(number) => lines[0].insert_str(0, &format!("Breakpoint {number}, ")),
        Reason::Watchpoint { number, old, new } => {
            let expression = session.watched.get(number).map_or("", String::as_str);
            lines.insert(0, format!("Watchpoint {number}: {expression} has changed from {old} to {new}"));
        }
        Reason::Finding(message) => lines.insert(0, format!("Stopped at a finding: {message}")),
        Reason::Interrupt => lines[0].insert_str(0, "Interrupted, "),
        Reason::Step => {}
    }
    let has_line = stop.frames.get(session.frame).is_some_and(|frame| frame.line.is_some());
    lines.extend(stop.instruction.clone().filter(|_| how == Resume::Instruction || !has_line));
    lines
}

/// Names and source are the user's text, and must not steer a terminal.
pub fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn values_text(values: Vec<Shown>, separator: &str) -> Vec<String> {
    if values.is_empty() {
        return vec!["There are none.".to_owned()];
    }
    values.into_iter().map(|Shown { name, text, .. }| format!("{name}{separator}{text}")).collect()
}

fn resume(session: &mut Session, how: Resume) -> Result<Effect> {
    let stop = session.stopped()?;
    ensure!(how == Resume::Continue || stop.block_size.is_some(), "no thread can be stepped here; `continue` goes on");
    ensure!(how != Resume::Finish || stop.user_frame() + 1 < stop.frames.len(), "a kernel has no caller to return to");
    session.resume(how).map(|()| Effect::Resumed(how))
}

fn choose_frame(session: &mut Session, number: Option<usize>) -> Result<Vec<String>> {
    let stop = session.stopped()?;
    let (number, frame) = number.and_then(|it| Some((it, stop.frames.get(it)?))).context("there is no such frame")?;
    let lines = [format!("#{number}  {}", frame_text(frame))].into_iter().chain(source_text(frame, 0)).collect();
    session.frame = number;
    Ok(lines)
}

fn info(session: &mut Session, topic: &str) -> Result<Vec<String>> {
    let frame = session.frame;
    let is = |name: &str| !topic.is_empty() && name.starts_with(topic);
    Ok(match () {
        () if is("locals") => values_text(session.values(Question::Locals { frame })?, " = "),
        () if is("args") => values_text(session.values(Question::Arguments { frame })?, " = "),
        () if is("registers") => values_text(session.values(Question::Registers)?, " = "),
        () if is("waves") || is("threads") => values_text(session.values(Question::Waves)?, ": "),
        () if is("breakpoints") || is("watchpoints") => {
            let breakpoints = session.settings.breakpoints.iter().map(|it| {
                let condition = it.condition.as_ref().map_or(String::new(), |condition| format!(" if {condition}"));
                (it.number, format!("break {}{condition}", spot_text(&it.spot)))
            });
            let all = breakpoints.chain(session.watched.iter().map(|(&number, it)| (number, format!("watch {it}"))));
            values_text(
                all.map(|(number, text)| Shown { name: number.to_string(), text, ..Shown::default() }).collect(),
                ": ",
            )
        }
        () => bail!("`info` takes locals, args, registers, waves or breakpoints"),
    })
}

pub fn execute(session: &mut Session, line: &str) -> Result<Effect> {
    let (name, rest) = split(line).ok_or_else(|| anyhow!("`{}` is no command; `help` lists them", line.trim()))?;
    let frame = session.frame;
    let lines = match name {
        "break" => {
            let (spot, condition) =
                rest.split_once(" if ").map_or((rest, None), |(spot, it)| (spot, Some(it.to_owned())));
            let spot = parse_spot(spot.trim())?;
            let text = spot_text(&spot);
            vec![format!("Breakpoint {} at {text}", session.add_breakpoint(spot, condition))]
        }
        "watch" => {
            let (number, value) = session.add_watchpoint(rest)?;
            vec![format!("Watchpoint {number}: {}", values_text(value, " = ").concat())]
        }
        "delete" => {
            let is_deleted = session.delete(|number| rest.is_empty() || rest == number.to_string());
            ensure!(is_deleted || rest.is_empty(), "there is no breakpoint {rest}");
            Vec::new()
        }
        "run" => {
            if !rest.is_empty() {
                let arguments = shlex::split(rest).context("the arguments have an open quote")?;
                session.launch.program.truncate(1);
                session.launch.program.extend(arguments.into_iter().map(Into::into));
            }
            return session.start().map(|()| Effect::Resumed(Resume::Continue));
        }
        "continue" => return resume(session, Resume::Continue),
        "next" => return resume(session, Resume::Next),
        "step" => return resume(session, Resume::Step),
        "stepi" => return resume(session, Resume::Instruction),
        "finish" => return resume(session, Resume::Finish),
        "block" | "thread" => {
            let choose = if name == "block" { Question::ChooseBlock } else { Question::ChooseThread };
            if !rest.is_empty() && session.ask(choose(parse_id(rest)?))?.is_some() {
                return resume(session, Resume::Continue);
            }
            place_text(session.stopped()?, session.frame)
        }
        "backtrace" | "where" => {
            session.stopped()?.frames.iter().enumerate().map(|(at, it)| format!("#{at}  {}", frame_text(it))).collect()
        }
        "frame" => choose_frame(session, if rest.is_empty() { Some(frame) } else { rest.parse().ok() })?,
        "up" => choose_frame(session, Some(frame + 1))?,
        "down" => choose_frame(session, frame.checked_sub(1))?,
        "list" => source_text(session.stopped()?.frames.get(frame).context("there is no source here")?, LISTED_LINES),
        "print" => values_text(session.values(Question::Value { expression: rest.to_owned(), frame })?, " = "),
        "lanes" => values_text(session.values(Question::Lanes { expression: rest.to_owned(), frame })?, ": "),
        "info" => info(session, rest)?,
        "kill" => {
            session.kill();
            Vec::new()
        }
        "quit" => return Ok(Effect::Quit),
        _ => COMMANDS.iter().map(|(name, short, help)| format!("{name:<10} {short:<4} {help}")).collect(),
    };
    Ok(Effect::Lines(lines))
}

//! Reads commands from a terminal or a pipe.

use crate::commands::{Effect, execute, joined, split, spot_text, stop_text};
use crate::session::{Event, Input, Launch, Session};
use anyhow::{Context, Result};
use rukh_report::debugging::{Request, Resume};
use rukh_report::terminal::{complain, print};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;
use std::io::IsTerminal;

/// At a terminal, an empty line repeats one of these.
const REPEATED: [&str; 5] = ["continue", "next", "step", "stepi", "finish"];

/// Tells whether every command from a pipe could be done.
pub fn run(launch: Launch) -> Result<bool> {
    let mut session = Session::new(launch, false);
    let sender = session.sender.clone();
    let mut signals = Signals::new([SIGINT])?;
    std::thread::spawn(move || signals.forever().try_for_each(|_| sender.send(Input::Other(Event::CtrlC))));

    let is_terminal = std::io::stdin().is_terminal();
    let mut editor = DefaultEditor::new()?;
    let mut repeated = "";
    let mut are_all_done = true;
    loop {
        let line = match editor.readline(if is_terminal { "(rukh) " } else { "" }) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(are_all_done),
            Err(error) => return Err(error).context("cannot read a command"),
        };
        let line = line.trim_start_matches('\u{feff}').trim();
        editor.add_history_entry(line)?;
        let line = if line.is_empty() && is_terminal { repeated } else { line };
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        repeated = split(line).map(|(name, _)| name).filter(|name| REPEATED.contains(name)).unwrap_or("");
        let lines = match execute(&mut session, line) {
            Ok(Effect::Lines(lines)) => lines,
            Ok(Effect::Resumed(how)) => wait(&mut session, how),
            Ok(Effect::Quit) => return Ok(are_all_done),
            Err(error) => {
                complain(&format!("{error:#}"));
                are_all_done &= is_terminal;
                continue;
            }
        };
        print(joined(&lines)).context("cannot print")?;
    }
}

/// Until the program stops or ends.
fn wait(session: &mut Session, how: Resume) -> Vec<String> {
    let mut is_interrupted = false;
    loop {
        match session.next_event() {
            Event::Stopped => return stop_text(session, how),
            Event::Exited(status) => {
                let unbound = session.settings.breakpoints.iter().filter(|it| !session.bound.contains_key(&it.number));
                let note = |spot| format!("note: no kernel that ran has code at {}; lines need -g", spot_text(spot));
                let ending = format!("The program has ended with status {status}.");
                return [ending].into_iter().chain(unbound.map(|breakpoint| note(&breakpoint.spot))).collect();
            }
            Event::CtrlC if is_interrupted => {
                session.kill();
                return vec!["The program has been killed.".to_owned()];
            }
            Event::CtrlC => {
                is_interrupted = true;
                session.tell_all(&Request::Interrupt);
                rukh_report::note("the program stops in its next kernel; another Ctrl-C ends it");
            }
            _ => {}
        }
    }
}

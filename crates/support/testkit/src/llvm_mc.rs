//! LLVM's assembler and disassembler.

use crate::{check_tool, run_tool};
use rukh_isa::{Generation, Machine};
use std::process::{Command, Stdio};

/// Stands between two questions, since `llvm-mc` answers a bad one with silence.
const SEPARATOR: (&str, &[u8]) = ("s_nop 0x7a5c", &[0x5c, 0x7a, 0x80, 0xbf]);

#[derive(Clone, Copy)]
pub struct LlvmMc(pub Machine);

impl LlvmMc {
    /// The first instruction of each byte string, where LLVM knows one. It cannot do this for gfx7.
    pub fn disassemble_each(&self, encodings: &[Vec<u8>]) -> Vec<Option<String>> {
        let questions: Vec<_> = encodings.iter().map(|bytes| format!("{bytes:?}\n{:?}\n", SEPARATOR.1)).collect();
        self.answers("-disassemble", &questions)
    }

    /// The encoding of each line, where LLVM accepts it.
    pub fn assemble_each(&self, lines: &[String]) -> Vec<Option<Vec<u8>>> {
        self.assemble_and_print_each(lines).into_iter().map(|answer| Some(answer?.1)).collect()
    }

    /// The same, each with LLVM's own spelling of the line.
    pub fn assemble_and_print_each(&self, lines: &[String]) -> Vec<Option<(String, Vec<u8>)>> {
        let questions: Vec<_> = lines.iter().map(|line| format!("{line}\n{}\n", SEPARATOR.0)).collect();
        let encoding = |line: String| {
            let (text, bytes) = line.split_once("; encoding: [")?;
            let bytes = bytes.trim_end_matches(']').split(',');
            let bytes = bytes.map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
            Some((text.trim().to_owned(), bytes.collect::<Option<_>>()?))
        };
        self.answers("-show-encoding", &questions).into_iter().map(|line| encoding(line?)).collect()
    }

    /// The machine code of a whole program, which may have labels.
    pub fn assemble(&self, source: &str) -> Vec<u8> {
        let object = check_tool(self.command().args(["-filetype=obj", "-o", "-"]), source.as_bytes());
        check_tool(Command::new("llvm-objcopy-22").args(["-O", "binary", "-j", ".text", "-", "-"]), &object)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("llvm-mc-22");
        command.args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={}", self.0.set.name())]);
        let halves = if self.0.set.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
        command.arg(format!("-mattr=+wavefrontsize{}{halves}", self.0.lanes()));
        command
    }

    fn answers(&self, mode: &str, questions: &[String]) -> Vec<Option<String>> {
        let mut command = self.command();
        command.arg(mode).env("LLVM_DISABLE_SYMBOLIZATION", "1").stderr(Stdio::null());
        let output = run_tool(&mut command, questions.concat().as_bytes());
        let mut answers = Vec::new();
        let mut first = None;
        for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim) {
            if line.starts_with(SEPARATOR.0) {
                // LLVM prints an invalid operand as a comment.
                answers.push(first.take().filter(|line: &String| !line.contains("/*")));
            } else if !line.is_empty() && !line.starts_with('.') {
                first.get_or_insert_with(|| line.to_owned());
            }
        }
        // Some bad encodings crash LLVM, and the last few answers before them are lost with it.
        match &questions[answers.len()..] {
            [] => {}
            [_] if questions.len() == 1 => answers.push(None),
            rest => {
                let (first, second) = rest.split_at(rest.len().div_ceil(2).min(128));
                answers.extend([first, second].into_iter().flat_map(|part| self.answers(mode, part)));
            }
        }
        answers
    }
}

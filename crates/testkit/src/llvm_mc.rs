//! LLVM's assembler and disassembler.

use crate::{check_tool, run_tool};
use std::process::Command;

/// Stands between two questions, since `llvm-mc` answers a bad one with silence.
const SEPARATOR: (&str, &[u8]) = ("s_nop 0x7a5c", &[0x5c, 0x7a, 0x80, 0xbf]);

#[derive(Clone, Copy)]
pub struct LlvmMc<'a> {
    pub processor: &'a str,
    pub wave64: bool,
}

impl LlvmMc<'_> {
    /// The first instruction of each byte string, where LLVM knows one.
    pub fn disassemble_each(&self, encodings: &[Vec<u8>]) -> Vec<Option<String>> {
        let input: String = encodings.iter().map(|bytes| format!("{bytes:?}\n{:?}\n", SEPARATOR.1)).collect();
        self.answers("-disassemble", &input, encodings.len())
    }

    /// The encoding of each line, where LLVM accepts it.
    pub fn assemble_each(&self, lines: &[String]) -> Vec<Option<Vec<u8>>> {
        let input: String = lines.iter().map(|line| format!("{line}\n{}\n", SEPARATOR.0)).collect();
        let encoding = |line: String| {
            let bytes = line.split_once("; encoding: [")?.1.trim_end_matches(']').split(',');
            bytes.map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok()).collect()
        };
        self.answers("-show-encoding", &input, lines.len()).into_iter().map(|line| encoding(line?)).collect()
    }

    /// The machine code of a whole program, which may have labels.
    pub fn assemble(&self, source: &str) -> Vec<u8> {
        let object = check_tool(self.command().args(["-filetype=obj", "-o", "-"]), source.as_bytes());
        check_tool(Command::new("llvm-objcopy-22").args(["-O", "binary", "-j", ".text", "-", "-"]), &object)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("llvm-mc-22");
        command.args(["-triple=amdgcn-amd-amdhsa", &format!("-mcpu={}", self.processor)]);
        command.arg(if self.wave64 { "-mattr=+wavefrontsize64" } else { "-mattr=+wavefrontsize32" });
        command
    }

    fn answers(&self, mode: &str, input: &str, questions: usize) -> Vec<Option<String>> {
        let output = run_tool(self.command().arg(mode), input.as_bytes());
        let (mut answers, mut first) = (Vec::new(), None);
        for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim) {
            if line.starts_with(SEPARATOR.0) {
                // LLVM prints an invalid operand as a comment.
                answers.push(first.take().filter(|line: &String| !line.contains("/*")));
            } else if !line.is_empty() && !line.starts_with('.') {
                first.get_or_insert_with(|| line.to_owned());
            }
        }
        assert_eq!(answers.len(), questions, "llvm-mc stopped early with {}", output.status);
        answers
    }
}

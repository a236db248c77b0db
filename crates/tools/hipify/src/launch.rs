//! Launches: `kernel<<<grid, block>>>(arguments)`.

use crate::convert::Pass;
use crate::tokens::TokenKind;

/// No launch has a longer configuration, or a kernel with a longer name.
const MOST_TOKENS: usize = 1000;

impl Pass<'_> {
    fn is_triple(&self, at: usize, mark: &str) -> bool {
        (at..at + 3).all(|at| self.text(at) == mark)
    }

    pub(crate) fn launch(&mut self, open: usize) {
        if !self.is_triple(open, "<") || self.text(open.wrapping_sub(1)) == "operator" {
            return;
        }
        let inside =
            self.outermost(open + 3..self.tokens.len()).take(MOST_TOKENS).take_while(|&at| self.text(at) != ";");
        let Some(close) = inside.into_iter().find(|&at| self.is_triple(at, ">") && self.text(at + 3) != ">") else {
            return;
        };
        self.use_hip();
        if self.options.launches_as_calls {
            if self.launch_as_call(open, close).is_some() {
                return;
            }
            self.warn(open, "this launch stays as it is, since its kernel or its arguments were not found".to_owned());
        }
        // nvcc takes `<< <`, as Visual Studio writes it, and clang does not.
        for (at, marks) in [(open, "<<<"), (close, ">>>")] {
            if self.tokens[at + 2].start != self.tokens[at].start + 2 {
                self.remove(at..at + 2);
                self.replace(at + 2, marks);
            }
        }
    }

    fn launch_as_call(&mut self, open: usize, close: usize) -> Option<()> {
        let first = self.start_of_kernel(open)?;
        let end = *self.separators(close + 3)?.last()?;
        let given = self.outermost(open + 3..close).filter(|&at| self.text(at) == ",").count() + 1;
        let is_template = self.text(open - 1) == ">";
        self.edit(first).before +=
            if is_template { "hipLaunchKernelGGL(HIP_KERNEL_NAME(" } else { "hipLaunchKernelGGL(" };
        self.remove(open..open + 2);
        self.replace(open + 2, if is_template { "), " } else { ", " });
        self.remove(close..close + 3);
        self.replace(
            close + 3,
            &(", 0".repeat(4usize.saturating_sub(given)) + if end == close + 4 { "" } else { ", " }),
        );
        self.count("<<< >>>", "hipLaunchKernelGGL");
        Some(())
    }

    /// The first token of the name that ends before `end`, with its scopes and its template's arguments.
    fn start_of_kernel(&self, end: usize) -> Option<usize> {
        let mut at = end;
        let mut depth = 0;
        while end - at < MOST_TOKENS {
            at = at.checked_sub(1)?;
            match self.text(at) {
                ">" => depth += 1,
                "<" => depth -= 1,
                ")" | "]" => {
                    at = self.partners[at]?;
                    if depth == 0 && self.text(at) == "(" {
                        return Some(at);
                    }
                }
                _ if depth > 0 => {}
                _ if self.tokens[at].kind != TokenKind::Word => return None,
                _ if [1, 2].map(|back| self.text(at.wrapping_sub(back))) != [":"; 2] => return Some(at),
                _ if self
                    .tokens
                    .get(at.wrapping_sub(3))
                    .is_some_and(|it| it.kind == TokenKind::Word || it.text == b">") =>
                {
                    at -= 2
                }
                _ => return Some(at - 2),
            }
        }
        None
    }
}

//! Reads the part of MLIR that TensorFlow's kernel definitions use, and checks its types.

use crate::function::{Function, Source, Type, Value};
use crate::message::{Located, quoted};
use crate::operations;
use crate::tokens::{Token, Tokens};
use half::f16;
use std::collections::HashMap;

/// A kernel's arguments must fit in 4 KiB.
const MOST_ARGUMENTS: usize = 16;
const MOST_OPERATIONS: usize = 1024;
const MOST_FUNCTIONS: usize = 1024;
/// Attributes that would change what an operation does, each with the one value that it may have.
const FIXED_ATTRIBUTES: [(&str, &str); 2] = [("Truncate", "false"), ("incompatible_shape_error", "true")];

type Result<T> = std::result::Result<T, Located>;
/// Each name, with the input from its value on.
type Attributes<'a> = Vec<(Token<'a>, Tokens<'a>)>;

pub fn module(source: &str) -> Result<Vec<Function>> {
    let tokens = &mut Tokens::new(source);
    aliases(tokens)?;
    let is_wrapped = tokens.take("module") || tokens.take("builtin.module");
    if is_wrapped {
        if tokens.peek().text.starts_with('@') {
            tokens.next();
        }
        named_attributes(tokens)?;
        tokens.expect("{")?;
    }
    let mut functions = vec![function(tokens, &[])?];
    while !matches!(tokens.peek().text.chars().next(), None | Some('}' | '#')) {
        if functions.len() == MOST_FUNCTIONS {
            return Err(tokens.peek().error(format!("the limit is {MOST_FUNCTIONS} functions")));
        }
        functions.push(function(tokens, &functions)?);
    }
    if is_wrapped {
        tokens.expect("}")?;
        location(tokens)?;
    }
    aliases(tokens)?;
    let last = tokens.next();
    if last.text.is_empty() { Ok(functions) } else { Err(last.unexpected("the end of the file")) }
}

/// `#loc1 = loc(...)`, as MLIR prints with debug information.
fn aliases(tokens: &mut Tokens) -> Result<()> {
    while tokens.peek().text.starts_with('#') {
        tokens.next();
        tokens.expect("=")?;
        location(tokens)?;
    }
    Ok(())
}

fn location(tokens: &mut Tokens) -> Result<()> {
    if tokens.take("loc") {
        tokens.expect("(")?;
        tokens.list(")", Tokens::skip_item)?;
    }
    Ok(())
}

fn named_attributes(tokens: &mut Tokens) -> Result<()> {
    if tokens.take("attributes") && attributes(tokens)?.is_none() {
        return Err(tokens.peek().unexpected("'{'"));
    }
    Ok(())
}

fn attributes<'a>(tokens: &mut Tokens<'a>) -> Result<Option<Attributes<'a>>> {
    let attribute = |tokens: &mut Tokens<'a>| {
        let name = tokens.next();
        if !name.text.starts_with(|c: char| c.is_ascii_alphabetic() || "_\"".contains(c)) {
            return Err(name.unexpected("an attribute's name"));
        }
        let has_value = tokens.take("=");
        let value = tokens.clone();
        if has_value {
            tokens.skip_item()?;
        }
        Ok((name, value))
    };
    tokens.take("{").then(|| tokens.list("}", attribute)).transpose()
}

#[derive(Clone, Copy)]
struct Tensor<'a> {
    place: Token<'a>,
    element: Type,
    is_scalar: bool,
}

impl Tensor<'_> {
    /// A ranked tensor would be passed in another way.
    fn passed(self) -> Result<Type> {
        let complaint = || self.place.error("arguments and results must be unranked, as tensor<*xf32> is");
        if self.is_scalar { Err(complaint()) } else { Ok(self.element) }
    }

    fn must_hold(self, ty: Type, what: &str) -> Result<()> {
        let complaint = || self.place.error(format!("{what} has elements of {ty}, not of {}", self.element));
        if self.element == ty { Ok(()) } else { Err(complaint()) }
    }
}

fn tensor<'a>(tokens: &mut Tokens<'a>) -> Result<Tensor<'a>> {
    let place = tokens.next();
    if place.text != "tensor" {
        return Err(place.unexpected("a type such as tensor<*xf32>"));
    }
    tokens.expect("<")?;
    let is_scalar = !tokens.take("*");
    let mut name = tokens.next();
    if !is_scalar {
        name = match name.text.strip_prefix('x') {
            Some("") => tokens.next(),
            Some(text) => Token { at: name.at + 1, text },
            None => return Err(name.unexpected("'x'")),
        };
    } else if name.text.starts_with(|c: char| c == '?' || c.is_ascii_digit()) {
        return Err(name.error("a tensor must be unranked, as tensor<*xf32> is, or a scalar"));
    }
    let unknown = || name.error(format!("unknown type {}; the types are {}", quoted(name.text), Type::NAMES));
    let element = Type::named(name.text).ok_or_else(unknown)?;
    tokens.expect(">").map(|()| Tensor { place, element, is_scalar })
}

/// One, with or without brackets.
fn result_type<'a>(tokens: &mut Tokens<'a>) -> Result<Tensor<'a>> {
    tokens.expect("->")?;
    let is_bracketed = tokens.take("(");
    let result = tensor(tokens)?;
    if is_bracketed {
        attributes(tokens)?;
        if !tokens.take(")") {
            return Err(tokens.peek().unexpected("')' after the only result"));
        }
    }
    Ok(result)
}

fn value_name<'a>(tokens: &mut Tokens<'a>) -> Result<Token<'a>> {
    let name = tokens.next();
    if name.text.len() > 1 && name.text.starts_with('%') { Ok(name) } else { Err(name.unexpected("a value")) }
}

fn function(tokens: &mut Tokens, earlier: &[Function]) -> Result<Function> {
    if !["func", "func.func", "builtin.func"].into_iter().any(|keyword| tokens.take(keyword)) {
        return Err(tokens.peek().unexpected("'func'"));
    }
    tokens.take("public");
    let symbol = tokens.next();
    let name = symbol.text.strip_prefix('@').filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| symbol.unexpected("a name such as @Abs"))?.to_owned();
    if earlier.iter().any(|other| other.name == name) {
        return Err(symbol.error(format!("{} is defined twice", quoted(symbol.text))));
    }

    let mut body = Body::default();
    tokens.expect("(")?;
    tokens.list(")", |tokens| body.argument(tokens))?;
    let declared = result_type(tokens)?;
    declared.passed()?;
    named_attributes(tokens)?;
    tokens.expect("{")?;
    let first_operation = body.values.len();
    while !["return", "func.return", "std.return"].into_iter().any(|keyword| tokens.take(keyword)) {
        if body.values.len() - first_operation == MOST_OPERATIONS {
            return Err(tokens.peek().error(format!("the limit is {MOST_OPERATIONS} operations in a function")));
        }
        body.operation(tokens)?;
    }
    let (returned, result) = body.operand(tokens)?;
    tokens.expect(":")?;
    for stated in [tensor(tokens)?, declared] {
        stated.must_hold(body.values[result].ty, &quoted(returned.text))?;
    }
    location(tokens)?;
    tokens.expect("}")?;
    location(tokens).map(|()| Function { name, values: body.values, result })
}

#[derive(Default)]
struct Body<'a> {
    values: Vec<Value>,
    names: HashMap<&'a str, usize>,
}

impl<'a> Body<'a> {
    fn define(&mut self, name: Token<'a>, ty: Type, source: Source) -> Result<()> {
        if self.names.insert(name.text, self.values.len()).is_some() {
            return Err(name.error(format!("{} is defined twice", quoted(name.text))));
        }
        self.values.push(Value { ty, source });
        Ok(())
    }

    fn operand(&self, tokens: &mut Tokens<'a>) -> Result<(Token<'a>, usize)> {
        let name = value_name(tokens)?;
        let found = self.names.get(name.text).map(|&index| (name, index));
        found.ok_or_else(|| name.error(format!("{} is not defined", quoted(name.text))))
    }

    fn argument(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let name = value_name(tokens)?;
        if self.values.len() == MOST_ARGUMENTS {
            return Err(name.error(format!("the limit is {MOST_ARGUMENTS} arguments")));
        }
        tokens.expect(":")?;
        self.define(name, tensor(tokens)?.passed()?, Source::Argument)?;
        attributes(tokens)?;
        location(tokens)
    }

    fn operation(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        let first = tokens.peek();
        let name = value_name(tokens).map_err(|_| first.unexpected("an operation or 'return'"))?;
        tokens.expect("=")?;
        let title = tokens.next();
        let plain = title.text.trim_matches('"');
        if !plain.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(title.unexpected("an operation's name in quotes"));
        }
        let operation = plain.strip_prefix("tf.").and_then(operations::named);
        if operation.is_none() && plain != "tf.Const" {
            return Err(
                title.error(format!("unknown operation {}; only element-wise ones of tf are known", quoted(plain)))
            );
        } else if plain.len() == title.text.len() {
            return Err(title.error("an operation's name needs quotes"));
        }
        tokens.expect("(")?;
        let operands = tokens.list(")", |tokens| self.operand(tokens))?;
        let mut given = Vec::new();
        if tokens.take("<") {
            given.extend(attributes(tokens)?.unwrap_or_default());
            tokens.expect(">")?;
        }
        given.extend(attributes(tokens)?.unwrap_or_default());
        tokens.expect(":")?;
        let list = tokens.peek();
        tokens.expect("(")?;
        let stated = tokens.list(")", tensor)?;
        let result = result_type(tokens)?;
        location(tokens)?;

        if stated.len() != operands.len() {
            return Err(list.error(format!("there are {} operands, but {} types", operands.len(), stated.len())));
        }
        for (stated, &(operand, index)) in stated.iter().zip(&operands) {
            stated.must_hold(self.values[index].ty, &quoted(operand.text))?;
        }
        for (attribute, value) in &given {
            let fixed = FIXED_ATTRIBUTES.iter().find(|fixed| fixed.0 == attribute.text);
            if let Some((attribute, only)) = fixed.filter(|fixed| fixed.1 != value.peek().text) {
                return Err(value.peek().error(format!("{attribute} can only be {only}")));
            }
        }
        let source = match operation {
            Some(operation) => {
                let types: Vec<_> = stated.iter().map(|stated| stated.element).collect();
                let ty = operation.result(&types).map_err(|reason| title.error(format!("{plain} {reason}")))?;
                result.must_hold(ty.unwrap_or(result.element), &format!("the result of {plain}"))?;
                Source::Result(operation, operands.into_iter().map(|operand| operand.1).collect())
            }
            None => {
                let value = given.into_iter().find(|given| given.0.text == "value").filter(|_| operands.is_empty());
                let mut value = value.ok_or_else(|| title.error("tf.Const takes a value, and no operands"))?.1;
                Source::Constant(constant(&mut value, result)?)
            }
        };
        self.define(name, result.element, source)
    }
}

/// `dense<1.5> : tensor<f32>`, as bits.
fn constant(tokens: &mut Tokens, result: Tensor) -> Result<u64> {
    ["dense", "<"].into_iter().try_for_each(|text| tokens.expect(text))?;
    let number = tokens.next();
    let not_a_number = || number.unexpected(&format!("one value of {}", result.element));
    let bits = bits(number.text, result.element).ok_or_else(not_a_number)?;
    [">", ":"].into_iter().try_for_each(|text| tokens.expect(text))?;
    tensor(tokens)?.must_hold(result.element, "the result of tf.Const").map(|()| bits)
}

fn bits(text: &str, ty: Type) -> Option<u64> {
    let width = ty.bits();
    let whole = match (text.strip_prefix("0x"), ty) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok()?.into(),
        (_, Type::Bool) => text.parse::<bool>().map(i128::from).or(text.parse()).ok()?,
        (_, Type::Float(16)) => f16::from_f64(text.parse().ok()?).to_bits().into(),
        (_, Type::Float(32)) => text.parse::<f32>().ok()?.to_bits().into(),
        (_, Type::Float(_)) => text.parse::<f64>().ok()?.to_bits().into(),
        _ => text.parse().ok()?,
    };
    let least = if ty.is_signed() { -1 << (width - 1) } else { 0 };
    (least..1 << width).contains(&whole).then_some(whole as u64 & u64::MAX >> (64 - width))
}

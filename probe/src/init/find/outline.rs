//! The functions, definitions, calls and launches of one file, as far as its tokens show them.

use super::tokens::{Span, Tokens};
use std::collections::HashMap;
use std::ops::Range;

pub const AXES: [&str; 3] = ["x", "y", "z"];
/// They stand before brackets or a name, and declare nothing.
const KEYWORDS: [&str; 9] =
    ["if", "else", "for", "while", "do", "switch", "catch", "return", "constexpr"];
/// Their first arguments are the kernel, the grid and the block, and the fifth is shared memory.
const LAUNCHERS: [&str; 2] = ["cudaLaunchKernel", "cudaLaunchCooperativeKernel"];

#[derive(Default)]
pub struct Outline {
    /// Without those that lie in another, such as the block after a macro.
    pub functions: Vec<Function>,
    /// By name, in the order of the tokens.
    pub definitions: HashMap<String, Vec<Definition>>,
    /// By the name that is called. Launches are among them.
    pub calls: HashMap<String, Vec<Call>>,
    pub launches: Vec<Launch>,
    /// The paths as they are written.
    pub includes: Vec<String>,
}

pub struct Function {
    pub name: usize,
    pub is_kernel: bool,
    pub template_parameters: Vec<Span>,
    pub parameters: Vec<Span>,
    /// From the first word of its declaration to its last brace.
    pub span: Span,
}

/// A place where a name gets a value.
pub struct Definition {
    pub name: usize,
    pub kind: Kind,
    /// Several for a `dim3`.
    pub values: Vec<Span>,
    /// The bytes of the braces around it, or of the file.
    pub scope: Range<usize>,
    pub is_in_function: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Macro,
    /// With `const` or `constexpr`, or in an `enum`.
    Constant,
    Variable,
    Assignment,
    /// An assignment to a field.
    Field,
    /// An assignment to `x`, `y` or `z`, or to one of an array's first three elements.
    Axis(usize),
}

pub struct Call {
    pub offset: usize,
    pub template_arguments: Vec<Span>,
    pub arguments: Vec<Span>,
}

/// A span is empty where the launch does not show that part.
#[derive(Default)]
pub struct Launch {
    /// It may also name a pointer to a kernel, or a macro's argument.
    pub callee: String,
    pub template_arguments: Vec<Span>,
    pub grid: Span,
    pub block: Span,
    pub shared_bytes: Span,
}

impl Outline {
    pub fn of(tokens: &Tokens) -> Self {
        let mut outline = Self::default();
        for directive in &tokens.directives {
            outline.read_directive(tokens, &directive.span);
        }
        for name in tokens.all().filter(|&index| tokens.is_name(index)) {
            if !KEYWORDS.contains(&tokens.word(name)) && tokens.before(name) != "define" {
                outline.read_name(tokens, name);
            }
        }
        // The default of a template's parameter was read before its function.
        let defaults = outline.functions.iter().flat_map(|function| &function.template_parameters);
        for name in defaults.map(|parameter| parameter_name(tokens, parameter)) {
            if let Some(definitions) = outline.definitions.get_mut(tokens.word(name)) {
                definitions.retain(|own| own.name != name);
            }
        }
        outline
    }

    pub fn function_at(&self, tokens: &Tokens, offset: usize) -> Option<&Function> {
        self.functions.iter().find(|function| tokens.bytes(&function.span).contains(&offset))
    }

    fn read_directive(&mut self, tokens: &Tokens, span: &Span) {
        let (name, value) = (span.start + 1, span.start + 2..span.end);
        match tokens.word(span.start) {
            "include" if span.len() > 1 => {
                let path = tokens.text(tokens.bytes(&(name..span.end)));
                self.includes.push(path.trim_matches(['"', '<', '>']).to_owned());
            }
            "define" if !value.is_empty() => {
                let has_parameters =
                    tokens.offset(value.start) == tokens.bytes(&(name..name + 1)).end;
                if !has_parameters {
                    let scope = 0..usize::MAX;
                    self.define(
                        tokens,
                        Definition {
                            name,
                            kind: Kind::Macro,
                            values: vec![value],
                            scope,
                            is_in_function: false,
                        },
                    );
                }
            }
            _ => {}
        }
    }

    fn read_name(&mut self, tokens: &Tokens, name: usize) {
        let template = tokens.template_arguments(name + 1);
        let next = template.as_ref().map_or(name + 1, |inside| inside.end + 1);
        let template_arguments = template.map(|inside| tokens.list(inside)).unwrap_or_default();
        let around = self.functions.last().filter(|function| function.span.contains(&name));
        if around
            .is_some_and(|function| function.parameters.iter().any(|span| span.contains(&name)))
        {
            return;
        }
        let is_in_function = around.is_some();
        if tokens.are_at(next, &["<", "<", "<"]) {
            self.read_chevrons(tokens, name, template_arguments, next + 3);
        } else if let Some(function) = Function::at(tokens, name, next).filter(|_| !is_in_function)
        {
            self.functions.push(function);
        } else if let Some(definition) = Definition::at(tokens, name, is_in_function) {
            self.define(tokens, definition);
        } else if tokens.word(name) == "blockDim" && tokens.word(name + 1) == "=" {
            // A graph's node, or the configuration of `cudaLaunchKernelEx`.
            let sets_grid = |&index: &usize| tokens.are_at(index, &["gridDim", "="]);
            let grid = tokens.all().filter(sets_grid).min_by_key(|index| index.abs_diff(name));
            let grid = grid.map(|index| tokens.expression(index + 2)).unwrap_or_default();
            self.launches.push(Launch {
                grid,
                block: tokens.expression(name + 2),
                ..Launch::default()
            });
        } else if tokens.word(next) == "(" {
            let arguments = tokens.list(tokens.inside(next).unwrap_or_default());
            if LAUNCHERS.contains(&tokens.word(name)) && arguments.len() > 2 {
                self.launches.push(Launch::of_launcher(tokens, &arguments));
            }
            self.call(
                tokens,
                name,
                Call { offset: tokens.offset(name), template_arguments, arguments },
            );
        }
    }

    fn read_chevrons(
        &mut self,
        tokens: &Tokens,
        name: usize,
        template_arguments: Vec<Span>,
        start: usize,
    ) {
        let Some(end) =
            tokens.level(start).find(|&index| tokens.are_at(index, &[">", ">", ">", "("]))
        else {
            return;
        };
        let parts = tokens.list(start..end);
        let [grid, block, shared_bytes] =
            [0, 1, 2].map(|part| parts.get(part).cloned().unwrap_or_default());
        let arguments = tokens.list(tokens.inside(end + 3).unwrap_or_default());
        self.call(
            tokens,
            name,
            Call {
                offset: tokens.offset(name),
                template_arguments: template_arguments.clone(),
                arguments,
            },
        );
        let callee = tokens.word(name).to_owned();
        self.launches.push(Launch { callee, template_arguments, grid, block, shared_bytes });
    }

    fn define(&mut self, tokens: &Tokens, definition: Definition) {
        let name = tokens.word(definition.name).to_owned();
        self.definitions.entry(name).or_default().push(definition);
    }

    fn call(&mut self, tokens: &Tokens, name: usize, call: Call) {
        self.calls.entry(tokens.word(name).to_owned()).or_default().push(call);
    }
}

impl Function {
    /// The function that is defined with this name, whose parameters open at `open`.
    fn at(tokens: &Tokens, name: usize, open: usize) -> Option<Self> {
        let inside = tokens.inside(open).filter(|_| tokens.word(open) == "(")?;
        let is_qualifier = |word| matches!(word, "const" | "noexcept" | "override" | "final");
        let brace = (inside.end + 1..).find(|&index| !is_qualifier(tokens.word(index)))?;
        if tokens.word(brace) != "{" {
            return None;
        }
        let start = tokens.statement_start(name);
        let template = (start..name).find(|&index| tokens.word(index) == "template");
        let template = template.and_then(|index| tokens.template_arguments(index + 1));
        Some(Self {
            name,
            is_kernel: tokens.has(start..name, "__global__"),
            template_parameters: tokens.list(template.unwrap_or_default()),
            parameters: tokens.list(inside),
            span: start..tokens.skip(brace),
        })
    }
}

impl Definition {
    fn at(tokens: &Tokens, name: usize, is_in_function: bool) -> Option<Self> {
        let axis = AXES.iter().position(|axis| tokens.are_at(name + 1, &[".", axis, "="]));
        let follows_type = name > 0
            && tokens.is_name(name - 1)
            && !matches!(tokens.before(name), "else" | "return");
        let is_declared = follows_type || matches!(tokens.before(name), "," | "{");
        let is_field = matches!(tokens.before(name), "." | "->");
        // As in `size_t block[2] = {16, 8}` and `block[0] = 16`.
        let is_array_set =
            tokens.word(name + 1) == "[" && tokens.word(tokens.skip(name + 1)) == "=";
        let axis = axis.or(array_axis(tokens, name).filter(|_| is_array_set && !follows_type));
        let values = match (axis, tokens.word(name + 1)) {
            _ if tokens.word(name) == "blockDim" && is_field => return None,
            (Some(_), "[") => vec![tokens.expression(name + 5)],
            (Some(_), _) => vec![tokens.expression(name + 4)],
            (None, "[") if is_array_set && follows_type => {
                tokens.list(tokens.inside(tokens.skip(name + 1) + 1)?)
            }
            (None, "=") => vec![tokens.expression(name + 2)],
            (None, "(" | "{") if is_declared && is_in_numeric_declaration(tokens, name) => {
                tokens.list(tokens.inside(name + 1)?)
            }
            _ => return None,
        };
        let parent = tokens.parent(name);
        let is_in_enum =
            parent.is_some_and(|brace| tokens.has(tokens.statement_start(brace)..brace, "enum"));
        let head = tokens.statement_start(name)..name;
        let kind = match axis {
            Some(axis) => Kind::Axis(axis),
            None if is_field => Kind::Field,
            None if is_in_enum => Kind::Constant,
            None if !is_declared || head.is_empty() => Kind::Assignment,
            None if tokens.words(head).any(|word| word.starts_with("const")) => Kind::Constant,
            None => Kind::Variable,
        };
        let around =
            if is_in_enum { parent.and_then(|brace| tokens.parent(brace)) } else { parent };
        let scope = around
            .and_then(|open| Some(tokens.offset(open)..tokens.offset(tokens.inside(open)?.end)));
        Some(Self { name, kind, values, scope: scope.unwrap_or(0..usize::MAX), is_in_function })
    }
}

/// The axis that `name[0]` stands for, where an array holds a block or a grid.
pub fn array_axis(tokens: &Tokens, name: usize) -> Option<usize> {
    ["0", "1", "2"].iter().position(|index| tokens.are_at(name + 1, &["[", index, "]"]))
}

/// The token of the name that a parameter declares, before any `[]` or default.
pub fn parameter_name(tokens: &Tokens, parameter: &Span) -> usize {
    let end = parameter.clone().find(|&index| matches!(tokens.word(index), "=" | "["));
    end.unwrap_or(parameter.end).saturating_sub(1)
}

/// Whether `name` is declared in a statement like `dim3 grid(n), block(256);`.
fn is_in_numeric_declaration(tokens: &Tokens, name: usize) -> bool {
    let is_type = |word: &str| {
        matches!(word, "dim3" | "int" | "unsigned" | "long" | "auto") || word.ends_with("_t")
    };
    let start = tokens.statement_start(name);
    let is_in_statement = tokens.parent(name) == tokens.parent(start);
    is_in_statement
        && (start..name)
            .take_while(|&index| tokens.word(index) != "=" && tokens.word(index) != "(")
            .any(|index| is_type(tokens.word(index)))
}

impl Launch {
    fn of_launcher(tokens: &Tokens, arguments: &[Span]) -> Self {
        let kernel = tokens.level(arguments[0].start).take_while(|&index| index < arguments[0].end);
        let name = kernel.take_while(|&index| tokens.word(index) != "<").last();
        Self {
            callee: name.map_or("", |name| tokens.word(name)).to_owned(),
            template_arguments: Vec::new(),
            grid: arguments[1].clone(),
            block: arguments[2].clone(),
            shared_bytes: arguments.get(4).cloned().unwrap_or_default(),
        }
    }
}

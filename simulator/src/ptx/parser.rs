//! Parses modules, functions and statements.

use std::collections::HashMap;

use super::cursor::{Cursor, ParseError};
use super::declaration::{parameters, space_named, variables};
use super::lexer::{Token, tokenize, unescape};
use super::operand::operands;
use super::syntax::{
    Body, Function, Guard, Instruction, Location, LocationId, Module, Scope, Tuning,
};

/// Resolving a name walks up the scopes, so their depth bounds its cost.
const DEEPEST_SCOPE: usize = 256;

/// Parses a PTX module in time linear in its length.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let lexemes = tokenize(text)?;
    let mut parser = Parser {
        cursor: Cursor::new(&lexemes),
        module: Module::default(),
        function_index: HashMap::new(),
        latest_location: HashMap::new(),
    };
    while parser.cursor.peek().is_some() {
        parser.module_statement()?;
    }
    Ok(parser.module)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    module: Module,
    function_index: HashMap<&'a str, usize>,
    /// `inlined_at` gives a position only, and means the latest `.loc` at that position.
    latest_location: HashMap<[u32; 3], LocationId>,
}

impl<'a> Parser<'a> {
    fn module_statement(&mut self) -> Result<(), ParseError> {
        if self.cursor.eat(b';') {
            return Ok(());
        }
        let start = self.cursor;
        let mut directive = self.cursor.dotted();
        while let Some("visible" | "weak" | "extern" | "common") = directive {
            directive = self.cursor.dotted();
        }
        match directive.ok_or(self.cursor.expected("a directive"))? {
            "version" | "address_size" => _ = self.cursor.advance(),
            "target" => self.module.target = self.words()?,
            "file" => self.file()?,
            "loc" => _ = self.location()?,
            "section" => self.cursor.skip_group(b'{', b'}')?,
            "entry" => self.function(true)?,
            "func" => self.function(false)?,
            word if word == "align" || space_named(word).is_some() => {
                self.cursor = start;
                self.module.variables.extend(variables(&mut self.cursor)?);
            }
            _ => _ = self.cursor.statement()?,
        }
        Ok(())
    }

    fn words(&mut self) -> Result<Vec<String>, ParseError> {
        let mut words = vec![self.cursor.word("a name")?.to_owned()];
        while self.cursor.eat(b',') {
            words.push(self.cursor.word("a name")?.to_owned());
        }
        Ok(words)
    }

    fn file(&mut self) -> Result<(), ParseError> {
        let index = self.cursor.unsigned()?;
        let Some(Token::Text(path)) = self.cursor.advance() else {
            return Err(self.cursor.expected("a file name"));
        };
        self.module.files.insert(index, unescape(path));
        while self.cursor.eat(b',') {
            self.cursor.unsigned::<u64>()?;
        }
        Ok(())
    }

    fn position(&mut self) -> Result<[u32; 3], ParseError> {
        let cursor = &mut self.cursor;
        Ok([cursor.unsigned()?, cursor.unsigned()?, cursor.unsigned()?])
    }

    fn location(&mut self) -> Result<LocationId, ParseError> {
        let position = self.position()?;
        let mut inlined_at = None;
        while self.cursor.eat(b',') {
            if self.cursor.word("`function_name` or `inlined_at`")? == "inlined_at" {
                let call = self.position()?;
                let known = self.latest_location.get(&call).copied();
                inlined_at = Some(known.unwrap_or_else(|| self.add_location(call, None)));
            } else {
                self.cursor.advance();
                if self.cursor.eat(b'+') {
                    self.cursor.unsigned::<u64>()?;
                }
            }
        }
        Ok(self.add_location(position, inlined_at))
    }

    fn add_location(&mut self, position: [u32; 3], inlined_at: Option<LocationId>) -> LocationId {
        let id = LocationId(self.module.locations.len() as u32);
        let [file, line, column] = position;
        self.module.locations.push(Location {
            file,
            line,
            column,
            inlined_at,
        });
        self.latest_location.insert(position, id);
        id
    }

    fn function(&mut self, is_kernel: bool) -> Result<(), ParseError> {
        if self.cursor.peek() == Some(Token::Dotted("attribute")) {
            self.cursor.skip_group(b'(', b')')?;
        }
        let results = parameters(&mut self.cursor)?;
        let name = self.cursor.word("a function's name")?;
        let function = Function {
            name: name.to_owned(),
            is_kernel,
            results,
            parameters: parameters(&mut self.cursor)?,
            tuning: self.tuning()?,
            body: if self.cursor.eat(b'{') {
                Some(self.body()?)
            } else {
                self.cursor.require(b';', "a function's body")?;
                None
            },
        };
        let functions = &mut self.module.functions;
        match self.function_index.get(name) {
            Some(&index) if function.body.is_some() => functions[index] = function,
            Some(_) => {}
            None => {
                self.function_index.insert(name, functions.len());
                functions.push(function);
            }
        }
        Ok(())
    }

    fn tuning(&mut self) -> Result<Tuning, ParseError> {
        let mut tuning = Tuning::default();
        while let Some(directive) = self.cursor.dotted() {
            if directive == "pragma" {
                self.cursor.statement()?;
                continue;
            }
            let mut extents = [1; 3];
            for extent in &mut extents {
                if let Some(Token::Number(_)) = self.cursor.peek() {
                    *extent = self.cursor.unsigned()?;
                    self.cursor.eat(b',');
                }
            }
            match directive {
                "maxntid" => tuning.max_threads = Some(extents),
                "reqntid" => tuning.required_threads = Some(extents),
                "reqnctapercluster" => tuning.required_cluster = Some(extents),
                "explicitcluster" => tuning.explicit_cluster = true,
                "maxclusterrank" => tuning.max_cluster_blocks = Some(extents[0]),
                _ => {}
            }
        }
        Ok(tuning)
    }

    /// Everything after a function's opening brace, up to and including its closing one.
    fn body(&mut self) -> Result<Body, ParseError> {
        let mut body = Body {
            instructions: Vec::new(),
            scopes: vec![Scope::default()],
        };
        let mut open = vec![0];
        let mut location = None;
        while let Some(&scope) = open.last() {
            let line = self.cursor.line();
            if self.cursor.eat(b'{') {
                if open.len() >= DEEPEST_SCOPE {
                    return Err(ParseError::TooDeep { line });
                }
                open.push(body.scopes.len());
                body.scopes.push(Scope {
                    parent: Some(scope),
                    ..Scope::default()
                });
            } else if self.cursor.eat(b'}') {
                open.pop();
            } else if let Some(Token::Dotted(directive)) = self.cursor.peek() {
                location = self
                    .directive(directive, &mut body.scopes[scope])?
                    .or(location);
            } else if self.cursor.peek_at(1) == Some(Token::Punct(b':'))
                && matches!(self.cursor.peek(), Some(Token::Word(_)))
            {
                self.label(&mut body.scopes[scope], body.instructions.len())?;
            } else if !self.cursor.eat(b';') {
                body.instructions.push(self.instruction(scope, location)?);
            }
        }
        Ok(body)
    }

    /// Returns the new location if the directive is a `.loc`.
    fn directive(
        &mut self,
        directive: &str,
        scope: &mut Scope,
    ) -> Result<Option<LocationId>, ParseError> {
        if space_named(directive).is_some() || matches!(directive, "align" | "extern") {
            scope.variables.extend(variables(&mut self.cursor)?);
            return Ok(None);
        }
        self.cursor.advance();
        match directive {
            "loc" => return self.location().map(Some),
            "file" => self.file()?,
            _ => _ = self.cursor.statement()?,
        }
        Ok(None)
    }

    fn label(&mut self, scope: &mut Scope, next_instruction: usize) -> Result<(), ParseError> {
        let name = self.cursor.word("a label")?.to_owned();
        self.cursor.advance();
        if self.cursor.peek() == Some(Token::Dotted("branchtargets")) {
            self.cursor.advance();
            scope.branch_targets.insert(name, self.words()?);
        } else {
            scope.labels.insert(name, next_instruction);
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        scope: usize,
        location: Option<LocationId>,
    ) -> Result<Instruction, ParseError> {
        let span = self.cursor.statement_span().unwrap_or_default();
        let mut statement = self.cursor.statement()?;
        let mut guard = None;
        if statement.eat(b'@') {
            let negated = statement.eat(b'!');
            let register = statement.word("a predicate")?.to_owned();
            guard = Some(Guard { register, negated });
        }
        let opcode = statement.word("an instruction")?;
        let modifiers = std::iter::from_fn(|| statement.dotted().map(str::to_owned)).collect();
        Ok(Instruction {
            guard,
            opcode: opcode.to_owned(),
            modifiers,
            operands: operands(statement, opcode == "call"),
            scope,
            location,
            span,
        })
    }
}

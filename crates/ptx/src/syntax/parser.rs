//! Tokens to a syntax tree, by recursive descent.

use rustc_hash::FxHashMap;

use super::debug_info::Sections;
use super::lexer::{self, Token};
use super::{
    Function, Initial, Instruction, Number, Operand, Origin, ParseError, Statement, Unit, Variable,
};
use crate::types::{Space, Ty};

const MAX_NESTING: u32 = 64;
/// In one declaration such as `.reg .v4 .f32 v<8>`.
const MAX_VECTOR_REGISTERS: u32 = 4096;
/// Those of constant expressions, each with its precedence.
const OPERATORS: [(&[u8], u32); 9] = [
    (b"|", 1),
    (b"^", 2),
    (b"&", 3),
    (b"<<", 4),
    (b">>", 4),
    (b"+", 5),
    (b"-", 5),
    (b"*", PRODUCT),
    (b"/", PRODUCT),
];
const PRODUCT: u32 = 6;

type Parsed<T> = Result<T, ParseError>;

pub fn parse(text: &str) -> Parsed<Unit> {
    let mut parser = Parser {
        tokens: lexer::tokens(text)?,
        at: 0,
        unit: Unit::default(),
        origin: None,
        origin_at: FxHashMap::default(),
        debug: Sections::default(),
    };
    while parser.peek() != Token::End {
        parser.top_level()?;
    }
    super::expand::expand(&mut parser.unit);
    match parser.debug.local_arrays() {
        Ok(local_arrays) => Ok(Unit { local_arrays, ..parser.unit }),
        Err(_) => parser.fail("sound debug information"),
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, u32)>,
    at: usize,
    unit: Unit,
    origin: Option<usize>,
    /// The latest origin at each file, line and column, which is what `inlined_at` names.
    origin_at: FxHashMap<[u32; 3], usize>,
    debug: Sections,
}

impl<'a> Parser<'a> {
    fn top_level(&mut self) -> Parsed<()> {
        match self.next() {
            Token::Directive("visible" | "extern" | "weak" | "common") => {}
            Token::Directive("version" | "target" | "address_size") => self.skip_line(),
            Token::Directive("file") => {
                let index = self.small()?;
                let Token::Text(name) = self.next() else { return self.fail("a file name") };
                self.unit.files.insert(index, lexer::unescape(name));
                self.skip_line();
            }
            Token::Directive("section") => match self.next() {
                Token::Directive("debug_abbrev") => self.debug.abbreviations = self.section()?,
                Token::Directive("debug_info") => self.debug.entries = self.section()?,
                _ => self.skip_past(b'}')?,
            },
            Token::Directive("pragma" | "alias") => self.skip_past(b';')?,
            Token::Directive(kind @ ("entry" | "func")) => {
                let function = self.function(kind == "entry")?;
                self.unit.functions.push(function);
            }
            Token::Directive(word) if let Some(space) = Space::parse(word) => {
                let variables = self.variables(space)?;
                self.unit.variables.extend(variables);
            }
            _ => return self.fail("a directive"),
        }
        Ok(())
    }

    /// Assembles a section of DWARF. Offsets into other sections are left as zeros.
    fn section(&mut self) -> Parsed<Vec<u8>> {
        self.expect(b'{')?;
        let mut bytes = Vec::new();
        while !self.eat(b'}') {
            let width = match self.next() {
                Token::Directive("b8") => 1,
                Token::Directive("b16") => 2,
                Token::Directive("b32") => 4,
                Token::Directive("b64") => 8,
                Token::Word(_label) if self.eat(b':') => continue,
                _ => return self.fail("data"),
            };
            for value in self.separated(Self::datum)? {
                bytes.extend(&value.to_le_bytes()[..width]);
            }
        }
        Ok(bytes)
    }

    fn datum(&mut self) -> Parsed<u64> {
        let is_negative = self.eat(b'-');
        let value = match self.next() {
            Token::Number(Number::Int(value)) if is_negative => value.wrapping_neg() as u64,
            Token::Number(Number::Int(value)) => value as u64,
            Token::Directive(_section) => 0,
            Token::Word(symbol) => {
                self.debug.symbols.push(symbol.into());
                self.debug.symbols.len() as u64 - 1
            }
            _ => return self.fail("a number or a name"),
        };
        // A displacement, or the start of a range of code: nothing that is read has either.
        if self.eat(b'+') || self.eat(b'-') {
            self.next();
        }
        Ok(value)
    }

    fn function(&mut self, is_kernel: bool) -> Parsed<Function> {
        let mut registers = Vec::new();
        let results = self.parameters(&mut registers)?;
        let name = self.word()?;
        let params = self.parameters(&mut registers)?;
        let mut function =
            Function { name, is_kernel, results, params, registers, ..Function::default() };
        self.origin = None;
        loop {
            match self.next() {
                Token::Mark(b';') => return Ok(function),
                Token::Mark(b'{') => {
                    return Ok(Function { body: Some(self.scope(0)?), ..function });
                }
                Token::Directive("maxntid" | "reqntid") => {
                    function.max_threads =
                        Some(self.separated(Self::small)?.into_iter().fold(1, u32::saturating_mul));
                }
                Token::Directive("pragma") => self.skip_past(b';')?,
                Token::Directive("reqnctapercluster") => {
                    let sizes = self.separated(Self::small)?;
                    function.cluster = Some([0, 1, 2].map(|axis| *sizes.get(axis).unwrap_or(&1)));
                }
                Token::Directive("maxnreg" | "minnctapersm") => function.has_register_limit = true,
                Token::Directive(_) | Token::Number(_) | Token::Mark(b',') => {}
                _ => return self.fail("a function body"),
            }
        }
    }

    /// Adds the names of those that are registers to `registers`.
    fn parameters(&mut self, registers: &mut Vec<String>) -> Parsed<Vec<Variable>> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list(b')', |parser| {
            let Token::Directive(space @ ("param" | "reg")) = parser.next() else {
                return parser.fail("`.param` or `.reg`");
            };
            let shape = parser.shape(Space::Param)?;
            let variable = parser.declarator(&shape)?;
            if space == "reg" {
                registers.push(variable.name.clone());
            }
            Ok(variable)
        })
    }

    /// What a declaration says before the name.
    fn shape(&mut self, space: Space) -> Parsed<Variable> {
        let mut ty = None;
        let mut align = None;
        let mut elements = 1;
        let mut is_pointer = false;
        while let Token::Directive(word) = self.peek() {
            self.next();
            match word {
                // After `.ptr` it is the alignment of what is pointed to.
                "align" if is_pointer => drop(self.small()?),
                "align" => align = Some(self.small()?),
                "ptr" => is_pointer = true,
                "v2" => elements = 2,
                "v4" => elements = 4,
                "attribute" => self.skip_past(b')')?,
                _ if is_pointer && Space::parse(word).is_some() => {}
                _ => ty = Ty::parse(word),
            }
        }
        let Some(ty) = ty else { return self.fail("a type") };
        let bytes = ty.bytes() * elements;
        let align = align.unwrap_or(bytes);
        if !align.is_power_of_two() || align > 1 << 16 {
            return self.fail("an alignment that is a power of two");
        }
        Ok(Variable {
            name: String::new(),
            space,
            ty,
            align,
            bytes: bytes.into(),
            initial: Vec::new(),
        })
    }

    fn variables(&mut self, space: Space) -> Parsed<Vec<Variable>> {
        let shape = self.shape(space)?;
        self.list(b';', |parser| parser.declarator(&shape))
    }

    fn declarator(&mut self, shape: &Variable) -> Parsed<Variable> {
        let mut variable = Variable { name: self.word()?, ..shape.clone() };
        while self.eat(b'[') {
            let length = if self.peek() == Token::Mark(b']') { 0 } else { self.expression(0, 0)? };
            variable.bytes = variable.bytes.saturating_mul(length as u64);
            self.expect(b']')?;
        }
        if self.eat(b'=') {
            variable.initial = self.initialiser(0)?;
            variable.bytes =
                variable.bytes.max(variable.initial.len() as u64 * u64::from(variable.ty.bytes()));
        }
        Ok(variable)
    }

    fn initialiser(&mut self, depth: u32) -> Parsed<Vec<Initial>> {
        self.limit(depth)?;
        if self.eat(b'{') {
            return Ok(self.list(b'}', |parser| parser.initialiser(depth + 1))?.concat());
        }
        if let Token::Word(_) = self.peek() {
            return Ok(vec![self.address_constant(None)?]);
        }
        Ok(vec![match self.number()? {
            // `0xFF00(symbol)` is one byte of an address.
            Number::Int(mask) if self.eat(b'(') => {
                let address = self.address_constant(Some(mask.trailing_zeros() / 8 % 8))?;
                self.expect(b')')?;
                address
            }
            number => Initial::Number(number),
        }])
    }

    fn address_constant(&mut self, byte: Option<u32>) -> Parsed<Initial> {
        let mut symbol = self.word()?;
        if symbol == "generic" && self.eat(b'(') {
            symbol = self.word()?;
            self.expect(b')')?;
        }
        Ok(Initial::Address { symbol, offset: self.offset()?, byte })
    }

    fn scope(&mut self, depth: u32) -> Parsed<Vec<Statement>> {
        self.limit(depth)?;
        let mut statements = Vec::new();
        loop {
            let line = self.tokens[self.at].1;
            match self.next() {
                Token::Mark(b'}') => return Ok(statements),
                Token::Mark(b'{') => statements.push(Statement::Scope(self.scope(depth + 1)?)),
                Token::Mark(b';') => {}
                Token::Directive("loc") => self.origin()?,
                Token::Directive("pragma") => self.skip_past(b';')?,
                Token::Directive("reg") => statements.extend(self.registers()?),
                Token::Directive(word) if let Some(space) = Space::parse(word) => {
                    statements.extend(self.variables(space)?.into_iter().map(Statement::Variable));
                }
                Token::Word(name) if self.eat(b':') => statements.extend(self.label(name.into())?),
                Token::Word(opcode) => {
                    statements.push(self.instruction(None, opcode.into(), line)?)
                }
                Token::Mark(b'@') => {
                    let guard = if self.eat(b'!') {
                        Operand::Not(self.word()?)
                    } else {
                        Operand::Name(self.word()?)
                    };
                    let opcode = self.word()?;
                    statements.push(self.instruction(Some(guard), opcode, line)?);
                }
                _ => return self.fail("a statement"),
            }
        }
    }

    fn registers(&mut self) -> Parsed<Vec<Statement>> {
        let Variable { ty, bytes, .. } = self.shape(Space::Local)?;
        let elements = (bytes / u64::from(ty.bytes().max(1))) as usize;
        let declarations = self.list(b';', |parser| {
            let name = parser.word()?;
            if !parser.eat(b'<') {
                return Ok((name, None));
            }
            let count = parser.small()?;
            parser.expect(b'>')?;
            Ok((name, Some(count)))
        })?;
        let mut statements = Vec::new();
        for (name, count) in declarations {
            let vectors = match count {
                _ if elements < 2 => {
                    statements.push(Statement::Registers { ty, name, numbered: count.is_some() });
                    continue;
                }
                None => vec![name],
                Some(count @ ..=MAX_VECTOR_REGISTERS) => {
                    (0..count).map(|number| format!("{name}{number}")).collect()
                }
                Some(_) => return self.fail("fewer vector registers"),
            };
            for name in vectors {
                for axis in &["x", "y", "z", "w"][..elements] {
                    let name = format!("{name}.{axis}");
                    statements.push(Statement::Registers { ty, name, numbered: false });
                }
                statements.push(Statement::VectorRegister { name, elements });
            }
        }
        Ok(statements)
    }

    fn label(&mut self, name: String) -> Parsed<Option<Statement>> {
        match self.peek() {
            Token::Directive("callprototype" | "calltargets") => {
                self.skip_past(b';').map(|()| None)
            }
            Token::Directive("branchtargets") => {
                self.next();
                Ok(Some(Statement::BranchTargets { name, labels: self.list(b';', Self::word)? }))
            }
            _ => Ok(Some(Statement::Label(name))),
        }
    }

    fn origin(&mut self) -> Parsed<()> {
        let place = [self.small()?, self.small()?, self.small()?];
        let mut inlined_at = None;
        while self.eat(b',') {
            if self.word()? == "inlined_at" {
                let caller = [self.small()?, self.small()?, self.small()?];
                inlined_at = Some(match self.origin_at.get(&caller) {
                    Some(&known) => known,
                    None => self.add_origin(caller, None),
                });
            } else {
                self.address_constant(None)?;
            }
        }
        // Line 0 marks code that the compiler made up; the line before it is the best guess.
        if place[1] != 0 {
            self.origin = Some(self.add_origin(place, inlined_at));
        }
        Ok(())
    }

    fn add_origin(&mut self, place: [u32; 3], inlined_at: Option<usize>) -> usize {
        let index = self.unit.origins.len();
        self.unit.origins.push(Origin { file: place[0], line: place[1], inlined_at });
        self.origin_at.insert(place, index);
        index
    }

    fn instruction(
        &mut self,
        guard: Option<Operand>,
        mut opcode: String,
        line: u32,
    ) -> Parsed<Statement> {
        // Inline assembly may put spaces between modifiers.
        while let Token::Directive(modifier) = self.peek() {
            opcode = format!("{opcode}.{modifier}");
            self.next();
        }
        let start = self.at;
        let has_lists = opcode.starts_with("call");
        let operands = self.list(b';', |parser| parser.operand(0, has_lists)).or_else(|_| {
            self.at = start;
            self.skip_past(b';').map(|()| vec![Operand::Unread])
        })?;
        Ok(Statement::Instruction(Instruction {
            guard,
            opcode,
            operands,
            origin: self.origin,
            line,
        }))
    }

    /// Unless it `has_lists`, parentheses hold a constant expression.
    fn operand(&mut self, depth: u32, has_lists: bool) -> Parsed<Operand> {
        self.limit(depth)?;
        let inner = |parser: &mut Self| parser.operand(depth + 1, false);
        Ok(if self.eat(b'{') {
            Operand::Vector(self.list(b'}', inner)?)
        } else if has_lists && self.eat(b'(') {
            Operand::List(self.list(b')', inner)?)
        } else if self.eat(b'!') {
            Operand::Not(self.word()?)
        } else if self.eat(b'[') {
            let address = match self.peek() {
                Token::Word(_) => match self.word()? {
                    handle if self.eat(b',') => Operand::Texel(handle, Box::new(inner(self)?)),
                    base => Operand::Address(Some(base), self.offset()?),
                },
                _ => Operand::Address(None, self.expression(0, 0)?),
            };
            self.expect(b']')?;
            address
        } else if let Token::Word(_) = self.peek() {
            match (self.word()?, self.offset()?) {
                (name, 0) if self.eat(b'|') => Operand::Pair(name, self.word()?),
                (name, 0) => Operand::Name(name),
                (name, offset) => Operand::Offset(name, offset),
            }
        } else {
            let first_digits = self.at + usize::from(self.peek() == Token::Mark(b'-'));
            match self.tokens[first_digits].0 {
                Token::Word(name) => {
                    self.at = first_digits + 1;
                    Operand::Negated(name.into())
                }
                Token::Number(Number::F32(_) | Number::F64(_)) => Operand::Number(self.number()?),
                _ => Operand::Number(Number::Int(self.expression(0, 0)?)),
            }
        })
    }

    /// A constant expression of integers, up to an operator of less than this precedence.
    fn expression(&mut self, precedence: u32, depth: u32) -> Parsed<i64> {
        self.limit(depth)?;
        let mut value = if self.eat(b'(') {
            let inner = self.expression(0, depth + 1)?;
            self.expect(b')')?;
            inner
        } else if self.eat(b'-') {
            self.expression(PRODUCT + 1, depth + 1)?.wrapping_neg()
        } else if self.eat(b'~') {
            !self.expression(PRODUCT + 1, depth + 1)?
        } else {
            self.integer()?
        };
        while let Some((marks, own)) = self.operator().filter(|&(_, own)| own >= precedence) {
            self.at += marks.len();
            let right = self.expression(own + 1, depth + 1)?;
            // What these two make of a negative number depends on whether its type is signed.
            let is_natural = value >= 0 && right >= 0;
            value = match marks {
                b"|" => value | right,
                b"^" => value ^ right,
                b"&" => value & right,
                b"+" => value.wrapping_add(right),
                b"-" => value.wrapping_sub(right),
                b"*" => value.wrapping_mul(right),
                b"<<" if (0..64).contains(&right) => value << right,
                b">>" if is_natural && right < 64 => value >> right,
                b"/" if is_natural && right > 0 => value / right,
                _ => return self.fail("a simpler constant expression"),
            };
        }
        Ok(value)
    }

    fn operator(&self) -> Option<(&'static [u8], u32)> {
        let next = self.tokens[self.at..].iter().map(|&(token, _)| token);
        OPERATORS.into_iter().find(|(marks, _)| {
            marks.iter().map(|&mark| Token::Mark(mark)).eq(next.clone().take(marks.len()))
        })
    }

    fn offset(&mut self) -> Parsed<i64> {
        let mut sum = 0i64;
        while self.eat(b'+') || self.peek() == Token::Mark(b'-') {
            sum = sum.wrapping_add(self.expression(PRODUCT, 0)?);
        }
        Ok(sum)
    }

    fn number(&mut self) -> Parsed<Number> {
        let negative = self.eat(b'-');
        Ok(match self.next() {
            Token::Number(number) if !negative => number,
            Token::Number(Number::Int(value)) => Number::Int(value.wrapping_neg()),
            Token::Number(Number::F32(bits)) => Number::F32(bits ^ 1 << 31),
            Token::Number(Number::F64(bits)) => Number::F64(bits ^ 1 << 63),
            _ => return self.fail("a number"),
        })
    }

    fn integer(&mut self) -> Parsed<i64> {
        match self.number()? {
            Number::Int(value) => Ok(value),
            _ => self.fail("an integer"),
        }
    }

    fn small(&mut self) -> Parsed<u32> {
        self.integer()?.try_into().or_else(|_| self.fail("a 32-bit number"))
    }

    fn word(&mut self) -> Parsed<String> {
        match self.next() {
            Token::Word(word) => Ok(word.into()),
            _ => self.fail("a name"),
        }
    }

    /// Items between commas, up to and including `close`.
    fn list<T>(&mut self, close: u8, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.separated(item)?;
        self.expect(close)?;
        Ok(items)
    }

    fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.at].0
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(token != Token::End);
        token
    }

    fn eat(&mut self, mark: u8) -> bool {
        let found = self.peek() == Token::Mark(mark);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, mark: u8) -> Parsed<()> {
        match self.next() {
            Token::Mark(found) if found == mark => Ok(()),
            _ => self.fail(&format!("`{}`", mark as char)),
        }
    }

    fn skip_past(&mut self, mark: u8) -> Parsed<()> {
        while ![Token::Mark(mark), Token::End].contains(&self.peek()) {
            self.next();
        }
        self.expect(mark)
    }

    fn skip_line(&mut self) {
        let line = self.tokens[self.at - 1].1;
        while self.tokens[self.at].1 == line && self.next() != Token::End {}
    }

    fn limit(&self, depth: u32) -> Parsed<()> {
        if depth > MAX_NESTING { self.fail("less nesting") } else { Ok(()) }
    }

    fn fail<T>(&self, wanted: &str) -> Parsed<T> {
        Err(ParseError {
            line: self.tokens[self.at.saturating_sub(1)].1,
            message: format!("expected {wanted}"),
        })
    }
}

//! Barriers, fences and the instructions that a warp executes together.

use warpcamp_model::Class;

use super::{Decoder, Lowered, Modifiers};
use crate::ir::{Barrier, Collective, Exit, Mbarrier, Op, Reduction, Reg, Shuffle, Vote};
use crate::syntax::Operand;
use crate::types::Ty;

impl<'a> Decoder<'a> {
    pub(super) fn words(&mut self, operands: &'a [Operand]) -> Option<Vec<Reg>> {
        operands.iter().map(|operand| self.word(operand)).collect()
    }

    pub(super) fn barrier(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let is_aligned = modifiers.take("aligned") || name == "bar";
        modifiers.ignore(&["cta"]);
        if modifiers.take("warp") && modifiers.take("sync") {
            let members = self.word(operands.first()?)?;
            self.pause(Exit::Collective(Collective::Sync), Vec::new(), vec![members]);
            return Some(Class::Other);
        }
        let mut operands = operands;
        let mut defs = Vec::new();
        let mut predicate = self.constant(0);
        let kind = match modifiers.one_of(&["sync", "arrive", "red"])? {
            "sync" => Barrier::Sync,
            "arrive" => Barrier::Arrive,
            _ => {
                let [result, rest @ .., vote] = operands else { return None };
                modifiers.ty()?;
                defs = self.target(result, 1)?;
                predicate = self.source(vote, Ty::PRED)?[0];
                operands = rest;
                modifiers.choose(&[
                    ("popc", Barrier::Count),
                    ("and", Barrier::All),
                    ("or", Barrier::Any),
                ])?
            }
        };
        let number_and_threads =
            self.words(operands).filter(|words| (1..=2).contains(&words.len()))?;
        let uses = [self.resized(number_and_threads, 2), vec![predicate]].concat();
        self.pause(Exit::Barrier(kind), defs, uses);
        Some(Class::Barrier { is_aligned })
    }

    pub(super) fn mbarrier(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        let space = modifiers.space();
        modifiers.scope();
        modifiers.ignore(&["b64", "relaxed", "acquire", "release", "noComplete", "parity"]);
        let (result, address, operand) = match operands {
            [address @ Operand::Address(..), rest @ ..] => (None, address, rest.first()),
            [result, address, rest @ ..] => (Some(result), address, rest.first()),
            _ => return None,
        };
        let zero = self.constant(0);
        let one = self.constant(1);
        let operand = operand.map_or(Some(one), |operand| self.word(operand))?;
        let names = [
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
        ];
        let (op, operands, result_words) = match modifiers.one_of(&names)? {
            "inval" => return Some(()),
            "init" => (Mbarrier::Init, [operand, zero], 0),
            "expect_tx" => (Mbarrier::Arrive { drops: false }, [zero, operand], 0),
            "complete_tx" => (Mbarrier::CompleteBytes, [operand, zero], 0),
            name @ ("arrive" | "arrive_drop") => {
                let operands =
                    if modifiers.take("expect_tx") { [one, operand] } else { [operand, zero] };
                (Mbarrier::Arrive { drops: name == "arrive_drop" }, operands, 2)
            }
            _ => (Mbarrier::Test, [operand, zero], 1),
        };
        let (_, address) = self.whole_address(address, space)?;
        let defs = result.map_or(Some(Vec::new()), |result| self.target(result, result_words))?;
        self.push(Op::Mbarrier(op), defs, vec![address[0], operands[0], operands[1]]);
        Some(())
    }

    pub(super) fn fence(&mut self, modifiers: &mut Modifiers) -> Lowered {
        // Of the other paths to memory, only the asynchronous one to shared memory is kept apart.
        if modifiers.has("proxy") || modifiers.has("mbarrier_init") {
            if modifiers.has("async") && !modifiers.has("global") {
                self.push(Op::FenceProxy, Vec::new(), Vec::new());
            }
            modifiers.ignore_all();
            return Some(());
        }
        modifiers.ignore(&["sc", "acq_rel", "acquire", "release"]);
        self.push(Op::Fence(modifiers.scope()?), Vec::new(), Vec::new());
        Some(())
    }

    pub(super) fn collective(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.require("sync")?;
        let [destination, sources @ .., members] = operands else { return None };
        let ty = if name == "elect" { Ty::B32 } else { modifiers.scalar_ty()? };
        let (collective, types): (_, &[Ty]) = match name {
            "shfl" => {
                use Shuffle::{Butterfly, Down, Index, Up};
                let mode = modifiers.choose(&[
                    ("up", Up),
                    ("down", Down),
                    ("bfly", Butterfly),
                    ("idx", Index),
                ])?;
                (Collective::Shuffle(mode), &[Ty::B32; 3])
            }
            "vote" => {
                use Vote::{All, Any, Ballot, Uniform};
                let mode = modifiers.choose(&[
                    ("all", All),
                    ("any", Any),
                    ("uni", Uniform),
                    ("ballot", Ballot),
                ])?;
                (Collective::Vote(mode), &[Ty::PRED])
            }
            "match" => (
                modifiers
                    .choose(&[("any", Collective::MatchAny), ("all", Collective::MatchAll)])?,
                &[ty],
            ),
            "redux" if ty.is_integer() => {
                use Reduction::{Add, And, Max, Min, Or, Xor};
                let how = modifiers.choose(&[
                    ("add", Add),
                    ("min", Min),
                    ("max", Max),
                    ("and", And),
                    ("or", Or),
                    ("xor", Xor),
                ])?;
                (Collective::Reduce(how, ty), &[Ty::B32])
            }
            "elect" => (Collective::Elect, &[]),
            _ => return None,
        };
        let uses = [vec![self.word(members)?], self.sources(sources, types)?.concat()].concat();
        let defs = self.target_pair(destination)?;
        self.pause(Exit::Collective(collective), defs, uses);
        Some(())
    }

    pub(super) fn warp_state(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ty()?;
        match name {
            "nanosleep" => {
                let nanoseconds = self.word(operands.first()?)?;
                self.push(Op::Sleep, Vec::new(), vec![nanoseconds]);
            }
            _ => {
                let mask = self.target(operands.first()?, 1)?;
                self.push(Op::ActiveMask, mask, Vec::new());
            }
        }
        Some(())
    }
}

//! A pipeline as an actix recipient.

use std::marker::PhantomData;
use std::sync::{LazyLock, mpsc};

use actix::{Actor, ArbiterHandle, Context, Handler, Message, Recipient, ResponseFuture, System};

use super::Pipeline;
use crate::error::Result;

/// A request as an actix message, for [`Pipeline::recipient`].
#[derive(Debug)]
pub struct Call<In, Out> {
    /// The pipeline's input.
    pub input: In,
    answer: PhantomData<fn() -> Out>,
}

impl<In, Out> Call<In, Out> {
    /// A request with this input.
    pub fn new(input: In) -> Self {
        Self { input, answer: PhantomData }
    }
}

impl<In, Out: 'static> Message for Call<In, Out> {
    type Result = Result<Out>;
}

struct RecipientActor<In, Out>(Pipeline<In, Out>);

impl<In: 'static, Out: 'static> Actor for RecipientActor<In, Out> {
    type Context = Context<Self>;
}

impl<In: Send + 'static, Out: Send + 'static> Handler<Call<In, Out>> for RecipientActor<In, Out> {
    type Result = ResponseFuture<Result<Out>>;

    fn handle(&mut self, call: Call<In, Out>, _: &mut Context<Self>) -> Self::Result {
        Box::pin(self.0.send(call.input))
    }
}

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// This pipeline as an actix recipient, usable with or without an actix `System`.
    ///
    /// Calls wait for admission as [`send`](Self::send) does. An actix mailbox holds no sender
    /// back, so await each answer, or keep a bounded number under way. Nor does actix
    /// pass on that a sender has given up: a call runs to its end.
    pub fn recipient(&self) -> Recipient<Call<In, Out>> {
        static FRONTS: LazyLock<ArbiterHandle> = LazyLock::new(|| {
            let (sender, receiver) = mpsc::channel();
            std::thread::spawn(move || {
                let system = System::new();
                let _ = sender.send(System::current().arbiter().clone());
                system.run()
            });
            receiver.recv().expect("the operating system grants a thread")
        });
        let front = RecipientActor(self.clone());
        RecipientActor::start_in_arbiter(&FRONTS, |_| front).recipient()
    }
}

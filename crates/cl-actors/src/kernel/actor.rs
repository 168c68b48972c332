//! The actix actor that owns a kernel and its configurator.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Addr, Context, Handler};
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use super::NdRange;
use super::argument::{Argument, Declared, Of, Role, Value};
use super::launch::{Launch, Launched, Launcher};
use super::signature;
use crate::device::{Device, Stop};
use crate::error::{Error, Result, guarded};
use crate::memory::{ArrayType, Data, Form, SMALL_TRANSFER, Wanted, read_back, upload_large};
use crate::pipeline::{Parcel, Stage, Visit, off_thread};

/// How a declaration's message is taken apart, and its reply put together.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub part: fn(&dyn Any, usize) -> &dyn Any,
    pub into_parts: fn(Parcel) -> Vec<Parcel>,
    pub assemble: fn(Vec<Parcel>) -> Parcel,
}

/// What the pipelines that use an actor share. The actor holds no address of its own, so it stops
/// once they, and the messages that carry this, are gone.
struct Handle {
    actor: Addr<KernelActor>,
    /// Present if senders may do the actor's work while it is idle.
    direct: Option<Arc<Mutex<Worker>>>,
    /// The messages that are on their way to the actor or in its mailbox.
    waiting: AtomicUsize,
    device: Device,
    /// For each argument, the type of the array that it adds to the reply.
    replies: Vec<Option<ArrayType>>,
    ends: Ends,
}

struct KernelActor(Arc<Mutex<Worker>>);

impl Actor for KernelActor {
    type Context = Context<Self>;
}

/// The kernel and its configurator.
struct Worker {
    range: Of<Result<NdRange>>,
    launcher: Launcher,
}

/// What the actor is asked to do for a request.
enum Work {
    Configure(Parcel),
    /// The request comes back after an upload or a wait.
    Launch(Launch),
}

/// How far the actor got with that work.
enum Outcome {
    NeedsUpload(Launch),
    Stopped(Launch, Stop),
    Launched(Launched),
}

/// The actix message. One actor type serves every declaration.
struct Envelope {
    handle: Arc<Handle>,
    work: Work,
    visit: Visit,
}

impl actix::Message for Envelope {
    type Result = ();
}

impl Handler<Envelope> for KernelActor {
    type Result = ();

    fn handle(&mut self, Envelope { handle, work, visit }: Envelope, _: &mut Context<Self>) {
        let worker = self.0.lock();
        handle.waiting.fetch_sub(1, Ordering::SeqCst);
        // Dropping a user's value can panic too.
        let _ = guarded(|| {
            handle.serve(worker, work, visit);
            Ok(())
        });
    }
}

impl Handle {
    /// Does the work here if the actor is direct and idle, so that no waiting message is overtaken.
    fn send(self: &Arc<Self>, work: Work, visit: Visit) {
        let is_idle = self.waiting.load(Ordering::SeqCst) == 0;
        match self.direct.as_ref().filter(|_| is_idle).and_then(|worker| worker.try_lock()) {
            Some(worker) => self.serve(worker, work, visit),
            None => self.post(work, visit),
        }
    }

    fn post(self: &Arc<Self>, work: Work, visit: Visit) {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        self.actor.do_send(Envelope { handle: self.clone(), work, visit });
    }

    /// The worker is unlocked before the request moves on, also with an error, since what comes next
    /// may be a user's code.
    fn serve(self: &Arc<Self>, mut worker: MutexGuard<Worker>, work: Work, visit: Visit) {
        let outcome = worker.work(self, work, &visit);
        drop(worker);
        visit.proceed(outcome, |visit, outcome| match outcome {
            Outcome::NeedsUpload(launch) => self.clone().upload(launch, visit),
            Outcome::Stopped(launch, Stop::NeedsDeviceThread) => {
                self.post(Work::Launch(launch), visit);
            }
            Outcome::Stopped(launch, stop) => {
                let this = self.clone();
                self.device.retry(stop, move |may_go_on| {
                    visit.proceed(may_go_on.map(|()| Work::Launch(launch)), |visit, work| {
                        this.send(work, visit);
                    });
                });
            }
            Outcome::Launched(launched) => self.answer(launched, visit),
        });
    }

    /// Uploads the host arrays on a host thread, and then sends the launch again.
    fn upload(self: Arc<Self>, mut launch: Launch, visit: Visit) {
        let (mut indices, mut vectors) = (Vec::new(), Vec::new());
        for (index, value) in launch.values.iter_mut().enumerate() {
            match std::mem::replace(value, Value::None) {
                Value::Array(Data::Host(vector)) => {
                    indices.push(index);
                    vectors.push(vector);
                }
                other => *value = other,
            }
        }
        upload_large(&self.device.clone(), visit, vectors, move |visit, regions| {
            for (index, region) in indices.into_iter().zip(regions) {
                launch.values[index] = Value::Array(Data::Device(region));
            }
            self.send(Work::Launch(launch), visit);
        });
    }

    /// Passes the reply on: at once if it stays on the device, and else after a read-back.
    fn answer(&self, Launched { values, checks, end }: Launched, visit: Visit) {
        let (mut parts, mut fetched, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        let mut stays_on_device = false;
        for (reply, value) in self.replies.iter().zip(values) {
            match (value, *reply) {
                (Value::Carried(part), _) => parts.push(part),
                (Value::Array(Data::Device(mut region)), Some(reply)) => match reply.form {
                    Form::Host(vector) => {
                        fetched.push((parts.len() + fetched.len(), reply));
                        wanted.push(Wanted { bytes: 0..region.bytes, region, vector });
                    }
                    Form::Owned | Form::Shared => {
                        stays_on_device = true;
                        region.checks = checks.clone();
                        parts.push((reply.from_data)(Data::Device(region)));
                    }
                },
                _ => {}
            }
        }
        let assemble = self.ends.assemble;
        if stays_on_device && wanted.is_empty() {
            drop(checks);
            return visit.answer(Ok(assemble(parts)));
        }
        read_back(&self.device, visit, vec![end], checks, wanted, move |visit, vectors| {
            for ((index, reply), vector) in fetched.into_iter().zip(vectors) {
                parts.insert(index, (reply.from_data)(Data::Host(vector)));
            }
            visit.answer(Ok(assemble(parts)));
        });
    }
}

impl Worker {
    fn work(&mut self, handle: &Handle, work: Work, visit: &Visit) -> Result<Outcome> {
        visit.request.still_wanted()?;
        let mut launch = match work {
            Work::Configure(message) => {
                visit.span.in_scope(|| guarded(|| self.configure(handle, message)))?
            }
            Work::Launch(launch) => launch,
        };
        if launch.values.iter().map(Value::host_bytes).sum::<usize>() > SMALL_TRANSFER {
            return Ok(Outcome::NeedsUpload(launch));
        }
        Ok(match self.launcher.launch(&handle.device, visit, &mut launch) {
            Ok(launched) => Outcome::Launched(launched),
            Err(stop) => Outcome::Stopped(launch, stop),
        })
    }

    /// Runs the user's closures, and refuses what the device could not launch.
    fn configure(&self, Handle { device, ends, .. }: &Handle, message: Parcel) -> Result<Launch> {
        let arguments = &self.launcher.arguments;
        let whole: &dyn Any = &*message;
        let range = (self.range)(whole)?;
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(argument.compute(whole, device)?);
        }
        let takers =
            arguments.iter().zip(&mut values).filter(|(argument, _)| argument.takes_part());
        let miscounted = || Error::invalid("the message's parts are not one for each argument");
        let mut parts = (ends.into_parts)(message).into_iter();
        for (argument, value) in takers {
            *value = argument.take(parts.next().ok_or_else(miscounted)?, device)?;
        }
        if parts.next().is_some() {
            return Err(miscounted());
        }
        self.launcher.plan(device, range, values)
    }
}

pub(super) fn spawn(declared: Box<Declared>, ends: Ends) -> BoxFuture<'static, Result<Stage>> {
    let weighed = |(part, argument): (usize, &Argument)| match argument.role {
        Role::Input(taken) | Role::InOut(taken) => Some((part, taken.host_bytes)),
        _ => None,
    };
    let arrays: Vec<_> = declared
        .arguments
        .iter()
        .filter(|argument| argument.takes_part())
        .enumerate()
        .filter_map(weighed)
        .collect();
    let weigh = move |message: &dyn Any| {
        arrays.iter().map(|(part, host_bytes)| host_bytes((ends.part)(message, *part))).sum()
    };
    Box::pin(async move {
        let name = declared.stage.clone();
        let handle = Arc::new(off_thread(move || start(*declared, ends)).await?);
        let setting = handle.device.core().setting.clone();
        let send = move |message, visit| handle.send(Work::Configure(message), visit);
        Ok(Stage::visited(&name, setting, send).weighed(Arc::new(weigh)))
    })
}

fn start(declared: Declared, ends: Ends) -> Result<Handle> {
    let kernel = declared.program.create_kernel(&declared.kernel)?;
    let parameters = signature::check(&declared, &kernel)?;
    let Declared { program, kernel: name, arguments, range, direct, .. } = declared;
    let range = range.ok_or_else(|| Error::Signature {
        kernel: name,
        problem: "no range is declared".to_owned(),
    })?;
    let replies = arguments.iter().map(|argument| argument.given).collect();
    let launcher = Launcher::new(kernel, parameters, arguments);
    let worker = Arc::new(Mutex::new(Worker { range, launcher }));
    let (device, direct) = (program.device, direct.then(|| worker.clone()));
    let actor = KernelActor::start_in_arbiter(device.arbiter(), |_| KernelActor(worker));
    Ok(Handle { actor, direct, waiting: AtomicUsize::new(0), device, replies, ends })
}

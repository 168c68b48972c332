//! The actix actor that owns a kernel and its configurator.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Addr, Context, Handler};
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use super::NdRange;
use super::argument::{Argument, ArgumentValue, Of, Role, has_extent};
use super::declared::Declared;
use super::launch::{Launch, Launched, Launcher};
use crate::device::{Device, Stop};
use crate::error::{Error, Result, guarded};
use crate::memory::{ArrayType, Data, Form, Length, ReadBack, measure, upload_large};
use crate::pipeline::{Parcel, Resources, Setting, Stage, Visit, off_thread};

/// How a declaration's message is taken apart, and its reply put together.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub part: fn(&dyn Any, usize) -> &dyn Any,
    pub into_parts: fn(Parcel) -> Vec<Parcel>,
    pub assemble: fn(Vec<Parcel>) -> Parcel,
}

/// The state shared by the pipelines that use an actor. The actor does not hold its own address, so
/// it stops when those pipelines and all messages in flight are dropped.
struct ActorHandle {
    actor: Addr<KernelActor>,
    /// Present if senders may do the actor's work while it is idle.
    direct: Option<Arc<Mutex<KernelState>>>,
    /// The messages that are on their way to the actor or in its mailbox.
    waiting: AtomicUsize,
    device: Device,
    /// For each argument, the type of the array that it adds to the reply.
    replies: Vec<Option<ArrayType>>,
    /// The parts of a message that are arrays for the kernel, each with whether it has an extent.
    arrays: Vec<(usize, ArrayType, bool)>,
    /// The state that the kernel uses.
    resources: Resources,
    ends: Ends,
}

struct KernelActor(Arc<Mutex<KernelState>>);

impl Actor for KernelActor {
    type Context = Context<Self>;
}

/// The kernel and its configurator.
struct KernelState {
    range: Of<Result<NdRange>>,
    launcher: Launcher,
}

/// What the actor is asked to do for a request.
#[expect(clippy::large_enum_variant, reason = "a box would cost every launch an allocation")]
enum Task {
    Configure(Parcel),
    /// The request comes back after an upload or a wait.
    Launch(Launch),
}

/// How far the actor got with that work.
enum Outcome {
    NeedsLengths(Parcel, Vec<Length>),
    NeedsUpload(Launch),
    Stopped(Launch, Stop),
    Launched(Launched),
}

/// The actix message. One actor type serves every declaration.
struct Envelope {
    handle: Arc<ActorHandle>,
    work: Task,
    visit: Visit,
}

impl actix::Message for Envelope {
    type Result = ();
}

impl Handler<Envelope> for KernelActor {
    type Result = ();

    fn handle(&mut self, Envelope { handle, work, visit }: Envelope, _: &mut Context<Self>) {
        let state = self.0.lock();
        handle.waiting.fetch_sub(1, Ordering::SeqCst);
        // Dropping a user's value can panic too.
        let _ = guarded(|| {
            handle.serve(state, work, visit);
            Ok(())
        });
    }
}

impl ActorHandle {
    fn receive(self: &Arc<Self>, message: Parcel, visit: Visit) {
        if self.resources.is_empty() {
            return self.send(Task::Configure(message), visit);
        }
        let this = self.clone();
        visit.in_turn(move |visit| this.send(Task::Configure(message), visit));
    }

    /// Does the work here if the actor is direct and idle, so that no waiting message is overtaken.
    fn send(self: &Arc<Self>, work: Task, visit: Visit) {
        let is_idle = self.waiting.load(Ordering::SeqCst) == 0;
        match self.direct.as_ref().filter(|_| is_idle).and_then(|state| state.try_lock()) {
            Some(state) => self.serve(state, work, visit),
            None => self.post(work, visit),
        }
    }

    fn post(self: &Arc<Self>, work: Task, visit: Visit) {
        self.waiting.fetch_add(1, Ordering::SeqCst);
        self.actor.do_send(Envelope { handle: self.clone(), work, visit });
    }

    /// The kernel's state is unlocked before the request moves on, also with an error, since what comes next
    /// may be a user's code.
    fn serve(self: &Arc<Self>, mut state: MutexGuard<KernelState>, work: Task, visit: Visit) {
        let outcome = state.work(self, work, &visit);
        drop(state);
        visit.proceed(outcome, |visit, outcome| match outcome {
            Outcome::NeedsLengths(message, lengths) => {
                let this = self.clone();
                measure(&self.device, visit, lengths, move |visit| {
                    this.send(Task::Configure(message), visit);
                });
            }
            Outcome::NeedsUpload(launch) => self.clone().upload(launch, visit),
            Outcome::Stopped(launch, Stop::NeedsDeviceThread) => {
                self.post(Task::Launch(launch), visit);
            }
            Outcome::Stopped(launch, stop) => {
                let this = self.clone();
                self.device.retry(stop, move |may_go_on| {
                    visit.proceed(may_go_on.map(|()| Task::Launch(launch)), |visit, work| {
                        this.send(work, visit);
                    });
                });
            }
            Outcome::Launched(launched) => self.answer(launched, visit),
        });
    }

    /// The lengths that the closures need on the host, and that are still on this device.
    fn missing_lengths(&self, message: &dyn Any) -> Vec<Length> {
        let plain = self.arrays.iter().filter(|(.., has_extent)| !has_extent);
        let regions =
            plain.filter_map(|(part, array, _)| (array.region)((self.ends.part)(message, *part)));
        let missing =
            regions.filter(|region| region.is_unmeasured() && *region.device() == self.device);
        missing.filter_map(|region| region.length()).collect()
    }

    fn host_bytes(&self, message: &dyn Any) -> usize {
        let parts = self.arrays.iter();
        parts.map(|(part, array, _)| (array.host_bytes)((self.ends.part)(message, *part))).sum()
    }

    /// Uploads the host arrays on a host thread, and then sends the launch again.
    fn upload(self: Arc<Self>, mut launch: Launch, visit: Visit) {
        let (mut indices, mut vectors) = (Vec::new(), Vec::new());
        for (index, value) in launch.values.iter_mut().enumerate() {
            match std::mem::replace(value, ArgumentValue::None) {
                ArgumentValue::Array(Data::Host(vector)) => {
                    indices.push(index);
                    vectors.push(vector);
                }
                other => *value = other,
            }
        }
        upload_large(&self.device.clone(), visit, vectors, move |visit, regions| {
            for (index, region) in indices.into_iter().zip(regions) {
                launch.values[index] = ArgumentValue::Array(Data::Device(region));
            }
            self.send(Task::Launch(launch), visit);
        });
    }

    /// Passes the reply on: at once if it stays on the device, and else after a read-back.
    fn answer(&self, Launched { values, checks, end }: Launched, visit: Visit) {
        let (mut parts, mut fetched, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        let mut stays_on_device = false;
        for (reply, value) in self.replies.iter().zip(values) {
            match (value, *reply) {
                (ArgumentValue::Carried(part), _) => parts.push(part),
                (ArgumentValue::Array(Data::Device(mut region)), Some(reply)) => match reply.form {
                    Form::Host(vector) => {
                        fetched.push((parts.len() + fetched.len(), reply));
                        wanted.push((region, vector));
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
        // Changes to state stand only once no kernel that they came from can fail the request.
        let mut undecided =
            if self.resources.is_empty() { None } else { visit.request.transaction() };
        undecided.take_if(|_| checks.is_empty()).inspect(|transaction| transaction.end_visit());
        if stays_on_device && wanted.is_empty() && undecided.is_none() {
            drop(checks);
            return visit.answer(Ok(assemble(parts)));
        }
        let read_back = ReadBack { after: vec![end], checks, lengths: Vec::new(), wanted };
        read_back.then(&self.device, visit, move |visit, vectors| {
            undecided.inspect(|transaction| transaction.end_visit());
            for ((index, reply), vector) in fetched.into_iter().zip(vectors) {
                parts.insert(index, (reply.from_data)(Data::Host(vector)));
            }
            visit.answer(Ok(assemble(parts)));
        });
    }
}

impl KernelState {
    fn work(&mut self, handle: &ActorHandle, work: Task, visit: &Visit) -> Result<Outcome> {
        visit.request.still_wanted()?;
        let mut launch = match work {
            Task::Configure(message) => {
                let lengths = handle.missing_lengths(&*message);
                if !lengths.is_empty() {
                    return Ok(Outcome::NeedsLengths(message, lengths));
                }
                visit.span.in_scope(|| guarded(|| self.configure(handle, message)))?
            }
            Task::Launch(launch) => launch,
        };
        if !handle
            .device
            .transfers_in_lane(launch.values.iter().map(ArgumentValue::host_bytes).sum())
        {
            return Ok(Outcome::NeedsUpload(launch));
        }
        Ok(match self.launcher.launch(&handle.device, visit, &mut launch) {
            Ok(launched) => Outcome::Launched(launched),
            Err(stop) => Outcome::Stopped(launch, stop),
        })
    }

    /// Runs the user's closures, and refuses what the device could not launch.
    fn configure(
        &self,
        ActorHandle { device, ends, .. }: &ActorHandle,
        message: Parcel,
    ) -> Result<Launch> {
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
        for (index, value) in values.iter_mut().enumerate() {
            if let ArgumentValue::Array(Data::Device(region)) = value
                && region.length.is_some()
                && !has_extent(arguments, index)
            {
                region.settle();
            }
        }
        self.launcher.check_limits(device, range, values)
    }
}

pub(super) fn spawn(declared: Box<Declared>, ends: Ends) -> BoxFuture<'static, Result<Stage>> {
    Box::pin(async move {
        let name = declared.stage.clone();
        let handle = Arc::new(off_thread(move || start(*declared, ends)).await?);
        let (resources, weigher) = (handle.resources.clone(), handle.clone());
        let setting = Setting { resources, ..handle.device.core().setting.clone() };
        let weigh = move |message: &dyn Any| weigher.host_bytes(message);
        let send = move |message, visit| handle.receive(message, visit);
        Ok(Stage::visited(&name, setting, send).weighed(Arc::new(weigh)))
    })
}

fn start(declared: Declared, ends: Ends) -> Result<ActorHandle> {
    let (device, is_direct) = (declared.program.device.clone(), declared.direct);
    let (range, mut launcher) = declared.into_launcher()?;
    launcher.pace = (!is_direct).then(Default::default);
    let arguments = &launcher.arguments;
    let replies = arguments.iter().map(|argument| argument.given).collect();
    let takers = arguments.iter().enumerate().filter(|(_, argument)| argument.takes_part());
    let array = |(part, (index, argument)): (usize, (usize, &Argument))| match argument.role {
        Role::Input(array) | Role::InOut(array) => {
            Some((part, array, has_extent(arguments, index)))
        }
        _ => None,
    };
    let arrays = takers.enumerate().filter_map(array).collect();
    let resources = Resources::of(arguments.iter().filter_map(Argument::resource));
    let state = Arc::new(Mutex::new(KernelState { range, launcher }));
    let direct = is_direct.then(|| state.clone());
    let actor = KernelActor::start_in_arbiter(device.arbiter(), |_| KernelActor(state));
    let waiting = AtomicUsize::new(0);
    Ok(ActorHandle { actor, direct, waiting, device, replies, arrays, resources, ends })
}

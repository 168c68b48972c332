//! The actix actor that owns a kernel and its configurator.

use std::any::Any;
use std::sync::Arc;

use actix::{Actor, Addr, Context, Handler};
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use super::NdRange;
use super::argument::{Argument, Of, Role, Value};
use super::declaration::Declared;
use super::launch::{Launch, Launched, Launcher};
use super::signature;
use crate::device::Device;
use crate::error::{Error, Result, guarded};
use crate::memory::{Data, Form, SMALL_TRANSFER, Wanted, read_back, upload_large};
use crate::pipeline::{Next, Parcel, Stage, Visit, off_thread};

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
    device: Device,
    stage: Arc<str>,
    ends: Ends,
}

impl Handle {
    fn idle_worker(&self) -> Option<MutexGuard<'_, Worker>> {
        self.direct.as_ref()?.try_lock()
    }

    fn send(&self, request: Request) {
        match self.idle_worker() {
            Some(worker) => serve(worker, request),
            None => self.actor.do_send(request),
        }
    }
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

/// A request for the kernel. One actor type serves every declaration.
struct Request {
    handle: Arc<Handle>,
    message: Parcel,
    next: Next,
}

/// A request that comes back once its large inputs are on the device.
struct Uploaded {
    handle: Arc<Handle>,
    launch: Launch,
    visit: Visit,
}

impl actix::Message for Request {
    type Result = ();
}

impl actix::Message for Uploaded {
    type Result = ();
}

impl Handler<Request> for KernelActor {
    type Result = ();

    fn handle(&mut self, request: Request, _: &mut Context<Self>) {
        // Dropping a user's value can panic too.
        let _ = guarded(|| {
            serve(self.0.lock(), request);
            Ok(())
        });
    }
}

impl Handler<Uploaded> for KernelActor {
    type Result = ();

    fn handle(&mut self, uploaded: Uploaded, _: &mut Context<Self>) {
        resume(self.0.lock(), uploaded);
    }
}

fn resume(worker: MutexGuard<Worker>, Uploaded { handle, launch, visit }: Uploaded) {
    let launch = visit.request.still_wanted().map(|()| launch);
    visit.proceed(launch, |visit, launch| launch_and_answer(worker, &handle, launch, visit));
}

impl Worker {
    /// Runs the user's closures, and refuses what the device could not launch.
    fn configure(
        &self,
        device: &Device,
        message: Parcel,
        into_parts: fn(Parcel) -> Vec<Parcel>,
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
        let mut parts = into_parts(message).into_iter();
        for (argument, value) in takers {
            *value = argument.take(parts.next().ok_or_else(miscounted)?, device)?;
        }
        if parts.next().is_some() {
            return Err(miscounted());
        }
        self.launcher.plan(device, range, values)
    }
}

/// The worker is unlocked before the request moves on, since the next stage may be a user's.
fn serve(worker: MutexGuard<Worker>, Request { handle, message, next }: Request) {
    let Some(visit) = next.visit(&handle.stage) else { return };
    let mut launch = match visit
        .span
        .in_scope(|| guarded(|| worker.configure(&handle.device, message, handle.ends.into_parts)))
    {
        Ok(launch) => launch,
        Err(error) => return visit.answer(Err(error)),
    };
    let on_host = |value: &Value| matches!(value, Value::Array(Data::Host(_)));
    if launch.values.iter().filter(|value| on_host(value)).map(Value::array_bytes).sum::<usize>()
        <= SMALL_TRANSFER
    {
        return launch_and_answer(worker, &handle, launch, visit);
    }
    let (mut places, mut vectors) = (Vec::new(), Vec::new());
    for (place, value) in launch.values.iter_mut().enumerate().filter(|(_, value)| on_host(value)) {
        if let Value::Array(Data::Host(vector)) = std::mem::replace(value, Value::None) {
            places.push(place);
            vectors.push(vector);
        }
    }
    upload_large(&handle.device.clone(), visit, vectors, move |visit, regions| {
        for (place, region) in places.into_iter().zip(regions) {
            launch.values[place] = Value::Array(Data::Device(region));
        }
        let (to, uploaded) = (handle.clone(), Uploaded { handle, launch, visit });
        match to.idle_worker() {
            Some(worker) => resume(worker, uploaded),
            None => to.actor.do_send(uploaded),
        }
    });
}

/// Enqueues the kernel and passes the reply on: at once if it stays on the device.
fn launch_and_answer(
    mut worker: MutexGuard<Worker>,
    handle: &Handle,
    launch: Launch,
    visit: Visit,
) {
    let (device, assemble) = (&handle.device, handle.ends.assemble);
    let Launched { values, checks, end } = match worker.launcher.launch(device, &visit, launch) {
        Ok(launched) => launched,
        Err(error) => return visit.answer(Err(error)),
    };
    let (mut parts, mut fetched, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
    let mut stays_on_device = false;
    for (argument, value) in worker.launcher.arguments.iter().zip(values) {
        match (value, argument.given) {
            (Value::Carried(part), _) => parts.push(part),
            (Value::Array(Data::Device(mut region)), Some(given)) => match given.form {
                Form::Host(new_vector, _) => {
                    fetched.push((parts.len() + fetched.len(), given));
                    wanted.push(Wanted {
                        bytes: 0..region.bytes,
                        region,
                        new_vector,
                        vector_type: None,
                    });
                }
                Form::Owned | Form::Shared => {
                    stays_on_device = true;
                    region.checks = checks.clone();
                    parts.push((given.from_data)(Data::Device(region)));
                }
            },
            _ => {}
        }
    }
    drop(worker);
    if stays_on_device && wanted.is_empty() {
        drop(checks);
        return visit.answer(Ok(assemble(parts)));
    }
    read_back(device, visit, &[end], checks, wanted, move |visit, vectors| {
        for ((place, given), vector) in fetched.into_iter().zip(vectors) {
            parts.insert(place, (given.from_data)(Data::Host(vector)));
        }
        visit.answer(Ok(assemble(parts)));
    });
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
        let handle = Arc::new(off_thread(move || start(*declared, ends)).await?);
        let (name, setting) = (handle.stage.clone(), handle.device.core().setting.clone());
        let run =
            move |message, next| handle.send(Request { handle: handle.clone(), message, next });
        Ok(Stage::new(name, Arc::new(run), Arc::new(weigh), setting))
    })
}

fn start(declared: Declared, ends: Ends) -> Result<Handle> {
    let kernel = declared.program.create_kernel(&declared.kernel)?;
    let parameters = signature::check(&declared, &kernel)?;
    let Declared { program, kernel: name, stage, arguments, range, direct } = declared;
    let range = range.ok_or_else(|| Error::Signature {
        kernel: name,
        problem: "no range is declared".to_owned(),
    })?;
    let worker = Arc::new(Mutex::new(Worker {
        range,
        launcher: Launcher::new(kernel, parameters, arguments),
    }));
    let (device, direct) = (program.device, direct.then(|| worker.clone()));
    let actor = KernelActor::start_in_arbiter(device.arbiter(), |_| KernelActor(worker));
    Ok(Handle { actor, direct, device, stage, ends })
}

//! Inside an actix application: your actor as a stage, and the pipeline as a recipient.

use actix::{Actor, Context, Handler, Message, System};
use cl_actors::{Call, ComputeSystem, Pipeline};
use cl_actors_kernels::Scanner;

/// Keeps an account's balance from one batch of payments to the next.
struct Account {
    balance: i64,
}

/// The running sums of a batch. The answer is the balance after each payment.
struct Book(Vec<i64>);

impl Message for Book {
    type Result = Result<Vec<i64>, String>;
}

impl Actor for Account {
    type Context = Context<Self>;
}

impl Handler<Book> for Account {
    type Result = Result<Vec<i64>, String>;

    fn handle(&mut self, Book(sums): Book, _: &mut Context<Self>) -> Self::Result {
        let covered = |sum: &i64| self.balance.checked_add(*sum).filter(|balance| *balance >= 0);
        let balances: Vec<i64> = sums
            .iter()
            .map(covered)
            .collect::<Option<_>>()
            .ok_or("the balance is out of bounds")?;
        self.balance = balances.last().copied().unwrap_or(self.balance);
        Ok(balances)
    }
}

fn main() -> anyhow::Result<()> {
    System::new().block_on(async {
        let device = ComputeSystem::start()?.best_device()?;
        let scan = Scanner::<i64>::inclusive(&device).await?.pipeline::<Vec<i64>, Vec<i64>>();
        let account = Pipeline::from_actor("account", Account { balance: 100 }.start().recipient());
        let payments = (account * scan.map(Book)).recipient();

        assert_eq!(payments.send(Call::new(vec![-30, 5])).await??, [70, 75]);
        assert_eq!(payments.send(Call::new(vec![-75])).await??, [0]);
        println!("{}", payments.send(Call::new(vec![-1])).await?.unwrap_err());
        Ok(())
    })
}

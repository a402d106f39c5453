// Shop takes orders, and closes those that are not paid in ten minutes.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	id := flag.Int("order", 1042, "the order's number")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	client, err := jobs.Open(ctx, os.Getenv("DUEQ_REDIS"), jobs.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	shop, err := newShop(client)
	if err != nil {
		return err
	}

	switch flag.Arg(0) {
	case "work":
		var handlers jobs.Registry
		CloseOrder.Handle(&handlers, shop.closeOrder)
		return pool.Run(ctx, client, &handlers, pool.Config{WithMover: true})
	case "place":
		return shop.place(ctx, Order{*id})
	case "pay":
		return shop.pay(ctx, Order{*id})
	default:
		return errors.New("usage: shop [-order N] work|place|pay")
	}
}

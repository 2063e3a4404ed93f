package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/fleet"
	"tattle/internal/output/web"
)

func init() { commands = append(commands, newUICommand) }

func newUICommand(g *globals) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "ui [RUN]",
		Short: "Serve the web page",
		Long: `Serve the web page until interrupted, and print its URL. The URL holds a token,
new each time, without which the server answers nothing. With RUN, the page
opens on that run.` + readingHelp,
		Example: `  tattle ui
  tattle ui run.jsonl --listen 127.0.0.1:8080`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			if g.fleet.db != nil {
				return serveFleet(&g.fleet, args, listen)
			}
			list, fragment := journal.Stores(g.store).List, ""
			if len(args) > 0 {
				run, err := findRun(g, args)
				if err != nil {
					return err
				}
				if fragment = "#/run/" + run.ID + "/story"; run.File != "" {
					list = func() ([]*journal.Run, error) { return []*journal.Run{run}, nil }
				}
			}
			source := web.NewLocal(list)
			defer source.Close()
			return serveUI(cmd.Context(), source, listen, fragment)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "listen on `ADDR`; port 0 picks a free one")
	addFleetFlags(g, cmd)
	return cmd
}

func serveFleet(f *fleetReader, args []string, listen string) error {
	// A database that cannot be read is better reported here than on the page.
	_, err := f.db.Runs(f.ctx, fleet.Selection{Limit: 1})
	fragment := "#/overview"
	if len(args) > 0 {
		var run fleet.Run
		run, err = f.db.Find(f.ctx, args[0])
		fragment = "#/run/" + url.PathEscape(run.ID) + "/story"
	}
	if err != nil {
		return err
	}
	source := web.NewFleet(f.ctx, f.db)
	defer source.Close()
	return serveUI(f.ctx, source, listen, fragment)
}

func serveUI(ctx context.Context, source web.Source, listen, fragment string) error {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return usageError(fmt.Errorf("--listen %q is not HOST:PORT, such as 127.0.0.1:8080", listen))
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	access, addr := web.Access{Token: rand.Text(), Host: host}, listener.Addr().(*net.TCPAddr)
	server := &http.Server{Handler: web.NewHandler(source, access), ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { server.Close() })
	if !addr.IP.IsLoopback() {
		fmt.Fprintln(os.Stderr, "tattle: other machines can reach this address, and the token and the runs cross the network unencrypted; an SSH tunnel to loopback is safer")
	}
	fmt.Println(access.URL(addr) + fragment)
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

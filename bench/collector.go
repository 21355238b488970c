package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // The exporter compresses by default.
)

const pipelineConfig = `yaml:
receivers: {otlp: {protocols: {grpc: {endpoint: %q, max_recv_msg_size_mib: 64}}}}
processors: {runguard: {}}
exporters:
  debug: {}
  # Without a queue, a reply means that the work is done.
  otlp_grpc: {endpoint: %q, tls: {insecure: true}, sending_queue: {enabled: false}}
service:
  telemetry: {metrics: {readers: [{pull: {exporter: {prometheus: {host: 127.0.0.1, port: %d}}}}]}}
  pipelines: {traces: {receivers: [otlp], processors: [%s], exporters: [%s]}}
`

// wholeCollector compares two collectors that differ only in RunGuard.
func wholeCollector(name, exporter string) []result {
	backend, stopBackend := startBackend()
	defer stopBackend()
	with, stopWith := startCollector("runguard", exporter, backend)
	defer stopWith()
	without, stopWithout := startCollector("", exporter, backend)
	defer stopWithout()

	load := withContent()
	// Encoded beforehand, so that the sender takes little of the cores.
	requests := func() (all [][]byte) {
		for range *roundSpans / batchSpans {
			all = append(all, encoded(load.batch()))
		}
		runtime.GC()
		return all
	}
	throughput := func(send func([]byte), input [][]byte) float64 {
		start := time.Now()
		inParallel(2, input, send)
		return float64(len(input)*batchSpans) / time.Since(start).Seconds()
	}
	for sent := 0; sent < *warmSpans; sent += *roundSpans {
		throughput(with, requests())
	}
	throughput(without, requests())
	var guarded, bare series
	for range 2**rounds + 1 {
		input := requests()
		guarded, bare = append(guarded, throughput(with, input)), append(bare, throughput(without, input))
	}
	fmt.Printf("  with runguard  %s spans/s\n  without        %s spans/s\n", guarded, bare)
	return []result{{"A whole collector's throughput with RunGuard against without: " + name, guarded.against(bare)}}
}

// startBackend accepts exports and does not decode them.
func startBackend() (address string, stop func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(64<<20),
		grpc.UnknownServiceHandler(func(_ any, call grpc.ServerStream) error {
			return errors.Join(call.RecvMsg(nil), call.SendMsg([]byte{}))
		}))
	go func() { check(server.Serve(listener)) }()
	return listener.Addr().String(), server.Stop
}

func startCollector(processors, exporter, backend string) (send func([]byte), stop func()) {
	address := freeAddress().String()
	command := exec.Command(*collector, "--config", fmt.Sprintf(pipelineConfig, address, backend, freeAddress().Port, processors, exporter))
	check(command.Start())
	connection := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true), grpc.ForceCodec(rawCodec{}))))
	stop = func() {
		check(connection.Close())
		check(command.Process.Signal(os.Interrupt))
		check(command.Wait())
	}
	return func(request []byte) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		check(connection.Invoke(ctx, "/opentelemetry.proto.collector.trace.v1.TraceService/Export", request, nil))
	}, stop
}

func freeAddress() *net.TCPAddr {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// rawCodec sends bytes that are protobuf already.
type rawCodec struct{}

func (rawCodec) Marshal(request any) ([]byte, error) { return request.([]byte), nil }
func (rawCodec) Unmarshal([]byte, any) error         { return nil }
func (rawCodec) Name() string                        { return "proto" }

// Loaded into each Node process of a worktree's dev server, to shift the project's ports.
"use strict";

const net = require("node:net");

const LOCAL_HOSTS = ["", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"];

/** @param {number} offset @param {number[]} known */
module.exports = function shiftPorts(offset, known) {
  /** @param {unknown} port A number, or its digits. */
  const shifted = (port) => {
    if (!["number", "string"].includes(typeof port) || !known.includes(Number(port))) return port;
    if (process.env.__WM_DEBUG__) console.error(`[dawg] port ${port} is ${Number(port) + offset}`);
    return Number(port) + offset;
  };

  /** @param {any} target A port, or options. The caller may reuse those, so they are copied. */
  const retargeted = (target) => {
    if (typeof target !== "object" || target === null) return shifted(target);
    const port = shifted(target.port);
    return port === target.port ? target : { ...target, port };
  };

  /** @param {unknown} host */
  const isLocal = (host) => typeof host !== "string" || LOCAL_HOSTS.includes(host.toLowerCase());

  const { listen } = net.Server.prototype;
  /** @param {any[]} args */
  net.Server.prototype.listen = function (...args) {
    if (args.length > 0) args[0] = retargeted(args[0]);
    return Reflect.apply(listen, this, args);
  };

  const { connect } = net.Socket.prototype;
  /** @param {any[]} args */
  net.Socket.prototype.connect = function (...args) {
    // Node passes itself an array with a hidden mark, so that array has to stay the same one.
    const given = Array.isArray(args[0]) ? args[0] : args;
    const host = typeof given[0] === "object" ? given[0]?.host : given[1];
    if (given.length > 0 && isLocal(host)) given[0] = retargeted(given[0]);
    return Reflect.apply(connect, this, args);
  };
};

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.bloom_sessions (
    id text NOT NULL,
    user_id text NOT NULL,
    is_stopped bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.claims (
    name text NOT NULL,
    holder text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.clients (
    id text NOT NULL,
    secret_hash text,
    description text NOT NULL,
    described_at bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.counters (
    name text NOT NULL,
    count bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.flows (
    id_hash text NOT NULL,
    cookie_hash text NOT NULL,
    sealed_request text NOT NULL,
    consented_scopes text,
    expires_at bigint NOT NULL
);
CREATE TABLE public.grants (
    id text NOT NULL,
    user_id text NOT NULL,
    client_id text NOT NULL,
    resource text NOT NULL,
    sealed_identity text NOT NULL,
    renew_at bigint NOT NULL,
    renewing_until bigint DEFAULT 0 NOT NULL,
    active_tenant text,
    active_project text,
    expires_at bigint NOT NULL
);
CREATE TABLE public.history (
    user_id text NOT NULL,
    number bigint NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    params text NOT NULL,
    error text,
    created_at bigint NOT NULL,
    duration bigint NOT NULL
);
CREATE TABLE public.notices (
    id text NOT NULL,
    user_id text NOT NULL,
    text text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.outbox (
    number bigint NOT NULL,
    event text NOT NULL
);
CREATE SEQUENCE public.outbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_number_seq OWNED BY public.outbox.number;
CREATE TABLE public.schema_versions (
    version bigint NOT NULL
);
CREATE TABLE public.tokens (
    hash text NOT NULL,
    grant_id text NOT NULL,
    kind text NOT NULL,
    scopes text NOT NULL,
    challenge text,
    redirect_uri text,
    used_at bigint,
    sealed_successor text,
    expires_at bigint NOT NULL
);
CREATE TABLE public.users (
    id text NOT NULL,
    default_region text DEFAULT 'eu'::text NOT NULL,
    default_tenant text,
    notify bigint DEFAULT 0 NOT NULL,
    task_count bigint DEFAULT 0 NOT NULL,
    generation bigint DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY public.outbox ALTER COLUMN number SET DEFAULT nextval('public.outbox_number_seq'::regclass);
INSERT INTO public.bloom_sessions VALUES ('s1', 'robin', 0, 1798559696273);
INSERT INTO public.claims VALUES ('bloom e1', '5lxsEr7DDMTSPvsmW03_2_kOfC1Ed-HZWpIcvq7rq9I', 1799164496286);
INSERT INTO public.clients VALUES ('3pWKuehTySBFmZbRTJkeYL_iG9JTnKtZOFpNkuncbbs', 'w1AtCDJyEdaZyD8DVzAkfbIRQsYipN6xnwj9fYg72rQ', '{"client_name":"Stored","redirect_uris":["http://localhost/callback"]}', 1798559696123, 1806335696195);
INSERT INTO public.clients VALUES ('5SAkcIoSY5db4ZsQglzDuZCXZ3veWtIrKqEx-0Rj-R4', NULL, '{"client_name":"Stored","redirect_uris":["http://localhost/callback"]}', 1798559696120, 1806335696228);
INSERT INTO public.counters VALUES ('registrations', 2, 1798559756119);
INSERT INTO public.counters VALUES ('refreshes 2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 1, 1798559756185);
INSERT INTO public.counters VALUES ('flows', 5, 1798559756124);
INSERT INTO public.counters VALUES ('calls wren', 1, 1798559756277);
INSERT INTO public.counters VALUES ('calls robin', 7, 1798559756233);
INSERT INTO public.flows VALUES ('T028TggiVjIeTnaduCPWwjA_I09KmLOjcpbaNSd1eYc', 'AFPfCMfijQZKxkLjnpQkazKmwWwDUX7C8LQ-VlWwhzk', '1.KSaMmauO.c4c00XuZx9Rn795E2NShm74zxVzkPcCRc9eWJ-enYmRpyps4N4nT4u4k7RTG2d8q1zetvKkk2NiG58L8Hwd9X5tp8Hu0htCu3etjSIOFaimH4vZyPS1AQH0iN_FOHD4SCQjIMwNxfRXQ6Riv4KuvWyP6WmVlHXkLlY9xrBYJU6XP94oj8P7qHlS8MeZFay4oazNwEZYccKMm8iwTLMfADtaAmB7JFnOi5JcbMeAxdYQ3EANKmrzqDzEL_IINagcplspkA9ozwRAuhLLzFgm0lHckMZZJf_QLzl8OOFS1GeD0VUEmrM15JbV4vdx38_ZBYdjPjqlNH0yRHghw75j9yebgCzj6yJ6Ab3d-IeYLSmekL4OKvXai9TfgkA0wzT6LBUzjmw', NULL, 1798560596231);
INSERT INTO public.grants VALUES ('E7O9yySjoAKplUOpttf20AuQV92QEYCF668oPIzTXWA', 'lark', '5SAkcIoSY5db4ZsQglzDuZCXZ3veWtIrKqEx-0Rj-R4', 'https://mycelium.example', '1.KSaMmauO.JpFLFPeVUxgxQG7LJADNMcc1uQu6qgWL69TiOew14A82GmtKEquWwjh94sjBLpEvlkCLmBNCb-GxygXPMPqpSP8HdZPO2NJOxmsKD0KOKQlETuNVa6QggFz1vR_KCcpUCpdgmAsG-qIisp6TywPos3eu2J45Q2BIVsr0b0_iinFneGUK9G9FGuViJHeT_aGbLpjfDiHUDWruYFI9lIywUDieqMtcMOYgRDHqneE7AFi42f3aa8Y7huSWkVVqWP7Ep98OShObVuhP5oHTKWileJYwzwUPoRRQWirUfn9N0ppEn2DD_HkMBDKlUqnTJGXbF0CmzXv9cs-dD9ZwuMZK', 1798563236227, 0, NULL, NULL, 1798559996228);
INSERT INTO public.grants VALUES ('2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'robin', '5SAkcIoSY5db4ZsQglzDuZCXZ3veWtIrKqEx-0Rj-R4', 'https://mycelium.example', '1.KSaMmauO.czkTQ6esf75-QfuQvcT_CNq5ZfNboZ_7FkfgcihVcLLHR775nlnbYYPdJH0XmZGtjffw7oegfMrKNWqysxAU9ihwW8XqWvrl6dR-a-YnVjeekvBEEABmA1wdKeWaIfPONxzo4AvfTESrDUNGCWYIQFOCXGu0hCnNo1GHvESIxQth_cBM289ioCFJXE9ShWPeyVNbwU2gbG5jgYorviDri9Bppg4nMIzy1YNBY1C6ThUZz0V93LpqPdd2qTrXu70s8npG8h5qp4wPGvZni8tsP4lnyczOFL2MVd0fzeXS8tSQqddrZAkmi-eUQS7b_VVMAevuqWG-7BA3KY_yCUEBFdqgn-U', 1798563236153, 0, 'robin', 'acorn', 1801151696186);
INSERT INTO public.grants VALUES ('J0x_l1cesf-EPCAZoP2nhtT4lQj-WHFvMpwzyiA0Kyo', 'wren', '3pWKuehTySBFmZbRTJkeYL_iG9JTnKtZOFpNkuncbbs', 'https://mycelium.example', '1.KSaMmauO.CUNyc3xGdX0E4ETql4bt4clcecYOS2ojwmgupqR83gWRkjiZDrZZZ0e3wpvm_SWvVxXm1w5cljP8imOGd5KpKrO9nl67ikn7wKp5zWzqDGr42XI80Ord26x5BZQ21ZFdCrSEggxee6NJDejkJE9RObG367qA-1A7_aTfM-eAad7OJYCM3wB2rAhNDPP0yPr4qGkl3fpdp-ulI8ctPCuGjcG31VGAzQNK4R9PAjmCBfn3S8hneOoqDjPyGr9fSPwowr2US9iy2RnKR75n9tlnhuNx9fhe_D-MWkyWl5yEwz44Im60ttBjEXCbcYd2E8tnX_jGJLZJOwmGzoph3DOc', 1798563236194, 0, NULL, 'nest', 1801151696199);
INSERT INTO public.history VALUES ('robin', 1, 'ca919671da1d6f76', 'mycelium_set_tenant', '{"tenant":"robin"}', NULL, 1798559696234, 11);
INSERT INTO public.history VALUES ('robin', 2, 'ca919671da1d6f77', 'mycelium_preferences', '{"preferences":{"defaultRegion":"us","defaultTenant":"robin","notifyOnTaskComplete":true}}', NULL, 1798559696248, 3);
INSERT INTO public.history VALUES ('robin', 3, 'ca919671da1d6f78', 'lattice_post_create', '{"tenant":"robin","title":"Oak","content":"L''été; 樫 🌳"}', NULL, 1798559696256, 3);
INSERT INTO public.history VALUES ('robin', 4, 'ca919671da1d6f79', 'lattice_post_get', '{"tenant":"robin","slug":"elm"}', 'Lattice has no such thing (HTTP 404)', 1798559696262, 1);
INSERT INTO public.history VALUES ('robin', 5, 'ca919671da1d6f7a', 'meadow_feed', '{"limit":0}', 'Invalid arguments: `limit` is less than the minimum of 1', 1798559696267, 0);
INSERT INTO public.history VALUES ('robin', 6, 'ca919671da1d6f7b', 'bloom_session_start', '{"project":"acorn"}', NULL, 1798559696271, 4);
INSERT INTO public.history VALUES ('wren', 1, 'ca919671da1d6f7c', 'mycelium_set_project', '{"project":"nest"}', NULL, 1798559696278, 2);
INSERT INTO public.history VALUES ('robin', 7, 'ca919671da1d6f7d', 'meadow_post', '{"content":"Cut off"}', 'It is still running or was interrupted, so its outcome is unknown', 1798559696283, 0);
INSERT INTO public.history VALUES ('robin', 8, 'e1', 'bloom_task_complete', '{"sessionId":"s1","status":"completed","taskId":null,"exitCode":null}', NULL, 1798559696286, 0);
INSERT INTO public.notices VALUES ('5lxsEr7DDMTSPvsmW03_2_kOfC1Ed-HZWpIcvq7rq9I', 'robin', 'Notice: a task in the Bloom session s1 has completed.', 1799164496286);
INSERT INTO public.outbox VALUES (1, '{"id":"ca919671da1d6f76-started","eventType":"mcp.tool_started","timestamp":1798559696242,"payload":{"version":1,"userId":"robin","tool":"mycelium_set_tenant","arguments":{"tenant":"robin"},"outcome":"started","code":null,"durationMs":8}}');
INSERT INTO public.outbox VALUES (2, '{"id":"ca919671da1d6f76-ended","eventType":"mcp.tool_call","timestamp":1798559696244,"tenant":"robin","payload":{"version":1,"userId":"robin","tool":"mycelium_set_tenant","arguments":{"tenant":"robin"},"outcome":"ok","code":null,"durationMs":11}}');
INSERT INTO public.outbox VALUES (3, '{"id":"ca919671da1d6f77-started","eventType":"mcp.tool_started","timestamp":1798559696249,"payload":{"version":1,"userId":"robin","tool":"mycelium_preferences","arguments":{"preferences":{"defaultRegion":"us","defaultTenant":"robin","notifyOnTaskComplete":true}},"outcome":"started","code":null,"durationMs":1}}');
INSERT INTO public.outbox VALUES (4, '{"id":"ca919671da1d6f77-ended","eventType":"mcp.tool_call","timestamp":1798559696252,"payload":{"version":1,"userId":"robin","tool":"mycelium_preferences","arguments":{"preferences":{"defaultRegion":"us","defaultTenant":"robin","notifyOnTaskComplete":true}},"outcome":"ok","code":null,"durationMs":3}}');
INSERT INTO public.outbox VALUES (5, '{"id":"ca919671da1d6f78-started","eventType":"mcp.tool_started","timestamp":1798559696256,"payload":{"version":1,"userId":"robin","tool":"lattice_post_create","arguments":{"tenant":"robin","title":"Oak","content":"L''été; 樫 🌳"},"outcome":"started","code":null,"durationMs":0}}');
INSERT INTO public.outbox VALUES (6, '{"id":"ca919671da1d6f78-ended","eventType":"mcp.tool_call","timestamp":1798559696259,"tenant":"robin","payload":{"version":1,"userId":"robin","tool":"lattice_post_create","arguments":{"tenant":"robin","title":"Oak","content":"L''été; 樫 🌳"},"outcome":"ok","code":null,"durationMs":3}}');
INSERT INTO public.outbox VALUES (7, '{"id":"ca919671da1d6f79-ended","eventType":"mcp.tool_call","timestamp":1798559696263,"payload":{"version":1,"userId":"robin","tool":"lattice_post_get","arguments":{"tenant":"robin","slug":"elm"},"outcome":"error","code":"not_found","durationMs":1}}');
INSERT INTO public.outbox VALUES (8, '{"id":"ca919671da1d6f7a-ended","eventType":"mcp.tool_call","timestamp":1798559696267,"payload":{"version":1,"userId":"robin","tool":"meadow_feed","arguments":{"limit":0},"outcome":"refused","code":"invalid_arguments","durationMs":0}}');
INSERT INTO public.outbox VALUES (9, '{"id":"ca919671da1d6f7b-started","eventType":"mcp.tool_started","timestamp":1798559696271,"payload":{"version":1,"userId":"robin","tool":"bloom_session_start","arguments":{"project":"acorn"},"outcome":"started","code":null,"durationMs":0}}');
INSERT INTO public.outbox VALUES (10, '{"id":"ca919671da1d6f7b-ended","eventType":"mcp.tool_call","timestamp":1798559696274,"payload":{"version":1,"userId":"robin","tool":"bloom_session_start","arguments":{"project":"acorn"},"outcome":"ok","code":null,"durationMs":4}}');
INSERT INTO public.outbox VALUES (11, '{"id":"ca919671da1d6f7c-started","eventType":"mcp.tool_started","timestamp":1798559696278,"payload":{"version":1,"userId":"wren","tool":"mycelium_set_project","arguments":{"project":"nest"},"outcome":"started","code":null,"durationMs":0}}');
INSERT INTO public.outbox VALUES (12, '{"id":"ca919671da1d6f7c-ended","eventType":"mcp.tool_call","timestamp":1798559696280,"payload":{"version":1,"userId":"wren","tool":"mycelium_set_project","arguments":{"project":"nest"},"outcome":"ok","code":null,"durationMs":2}}');
INSERT INTO public.outbox VALUES (13, '{"id":"ca919671da1d6f7d-started","eventType":"mcp.tool_started","timestamp":1798559696283,"payload":{"version":1,"userId":"robin","tool":"meadow_post","arguments":{"content":"Cut off"},"outcome":"started","code":null,"durationMs":0}}');
INSERT INTO public.schema_versions VALUES (1);
INSERT INTO public.tokens VALUES ('-2LeqIpENOjEweSOdkIIcq2zOKH-kCUMqggZtI8k1qA', '2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'code', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', 'Rx5fzSetbVYPPvjsXdE1Su5Klxc8gcNYBQoy6QQhXBo', 'http://localhost/callback', 1798559696180, '1.KSaMmauO.60ih8TL6wf7mtfsaDyuBFVXi7nlPcY5MZUaeYkERGjSAN9esYKurr5E-VN9ZDka3btfZAXXmByGWt4xyYPfNRYcjWqKVQGpvhQyusCZp22x6D6t6rKrMxnosMB3lgWgqCPypT6GX6aDSawy5Eo7oEEjDrxFO7TcE2Yqdi4KGDHpTSwpw29yiuWp9MimO1VAz9jJIcg8n-s_mUZm5x5o5k0qLNXxaVXZNWstjtfgJ21unOqzzOb6IRwpSX5SfjaPhn3m0G7HfWsFUJfmj3qZwIWvngDOhEM0OtPVV7wubhcxJFC7OPDo1NNQJV0rt9LhacwVwAdt1VAMFBszJ3qZNU5kxlZCqDLp6Ff0hGFFTKdPY0fa37HaA5rvsGIlLahebnhZVUGymMKwVtogQl0dSIuvK', 1798559996175);
INSERT INTO public.tokens VALUES ('QX5X4cwfyPMKkXCh_seICAdSOsWxTI6oWgJPjzYEAs0', '2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'access', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', NULL, NULL, NULL, NULL, 1798563296180);
INSERT INTO public.tokens VALUES ('ivfTDU24BCy-DpYExCUh3tlAfkmpmvomBp7BfjQWXtQ', '2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'refresh', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', NULL, NULL, 1798559696186, '1.KSaMmauO.QvbFVRdtptaZPfAvWiW7pMUxgSIdhO3l8M9NtfN1LCPTLP2zWiB4d3vZ2ZlsOsz5NuPm0Y2Zr_IAJ6V1HDiOjhn2zDwI8HzU-viVpNLP6_oWis0zTURhzKrSS-aK8v0tJF7Xt4YYZMkBpgkPzGYIHgc7LjX3rtQZRWq1MgjJjbhOx1QUpyCauVHilWgwxMMxxGldf1U-7WD83Fd2tX36x3sa7UhoEWSxCtEocyoxr9MzH5QwB5ttmc-Ne3l5m331RyUqB5KaS2SrfwJeomrVOL8YWGjNwj-VUlVtzdkevuozXtcyjgzTmNg57qoQ68dkV_HhTnVbNw49FwlDDw5B_0uh0-2AZyyjTi55lWs0DexidctPdXUtR5glpSEs-41m0yktU5-1qS4BhVoZQxQZMal0', 1801151696180);
INSERT INTO public.tokens VALUES ('xmBtmkNgTHed03YrMa2l7TnneSAyt2AWyy01WivwH6I', '2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'access', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', NULL, NULL, NULL, NULL, 1798563296186);
INSERT INTO public.tokens VALUES ('IgkH8-r8Yi0YLESnd8nTkb6US6JE6vNQ8b10b0OO4i4', '2Ou4dJOg-XJXGKtPjKADgyrTxvTQGG-4d8LpOOxU7V8', 'refresh', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', NULL, NULL, NULL, NULL, 1801151696186);
INSERT INTO public.tokens VALUES ('WCz_e4nfh_zMqW4HVjU-qDTErwLAxVWFSoZX9lBRk7E', 'J0x_l1cesf-EPCAZoP2nhtT4lQj-WHFvMpwzyiA0Kyo', 'code', 'profile', 'Rx5fzSetbVYPPvjsXdE1Su5Klxc8gcNYBQoy6QQhXBo', 'http://localhost/callback', 1798559696199, '1.KSaMmauO.4hx6CKfgbXAQO9MuWt4Hjx-2b4w2MyT5Nbyc_c2K3Dl0PdNJMd1GmO2wN0dzW85ggSqwzNCfSpPf7_mhl1T3n3zWLRX2kIZcFWsyNWpZtHMjneoQyJOMGdOYTfZlscw--Zyw3s8sKb3P3xbUv_ftvYpoLHfxt5w9b9tsRYzpfnaVOICo2EWW54tIJQCyHGllPhGgHrmxPkIgxgvF6rpJeEtv8i-nTHwI0VvAg8hXcrdRxygdHGJIw34', 1798559996195);
INSERT INTO public.tokens VALUES ('Frol6-_mqUjOXiikqiaz12FsWFTon1GjKnGkrhlFPy4', 'J0x_l1cesf-EPCAZoP2nhtT4lQj-WHFvMpwzyiA0Kyo', 'access', 'profile', NULL, NULL, NULL, NULL, 1798563296199);
INSERT INTO public.tokens VALUES ('zyyD4oVIw06RBlaKI6_vefUYNF_HyISfh_24kvyjGJ4', 'J0x_l1cesf-EPCAZoP2nhtT4lQj-WHFvMpwzyiA0Kyo', 'refresh', 'profile', NULL, NULL, NULL, NULL, 1801151696199);
INSERT INTO public.tokens VALUES ('MMivveosXODHXTByUchdCdTcrrKHf9JAu_XwARZYN3c', 'E7O9yySjoAKplUOpttf20AuQV92QEYCF668oPIzTXWA', 'code', 'profile tenants:read tenants:write bloom:read bloom:write amber:read amber:write meadow:read meadow:write scout:read scout:write', 'Rx5fzSetbVYPPvjsXdE1Su5Klxc8gcNYBQoy6QQhXBo', 'http://localhost/callback', NULL, NULL, 1798559996228);
INSERT INTO public.users VALUES ('finch', 'eu', NULL, 0, 0, 0);
INSERT INTO public.users VALUES ('lark', 'eu', NULL, 0, 0, 0);
INSERT INTO public.users VALUES ('wren', 'eu', NULL, 0, 1, 1);
INSERT INTO public.users VALUES ('robin', 'us', 'robin', 1, 8, 4);
SELECT pg_catalog.setval('public.outbox_number_seq', 13, true);
ALTER TABLE ONLY public.bloom_sessions
    ADD CONSTRAINT bloom_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.clients
    ADD CONSTRAINT clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_pkey PRIMARY KEY (id_hash);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (user_id, number);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.schema_versions
    ADD CONSTRAINT schema_versions_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
CREATE INDEX bloom_sessions_by_user ON public.bloom_sessions USING btree (user_id, created_at);
CREATE INDEX clients_by_expiry ON public.clients USING btree (expires_at);
CREATE INDEX grants_by_client ON public.grants USING btree (client_id);
CREATE INDEX grants_by_expiry ON public.grants USING btree (expires_at);
CREATE INDEX notices_by_user ON public.notices USING btree (user_id);
CREATE INDEX tokens_by_expiry ON public.tokens USING btree (expires_at);
CREATE INDEX tokens_by_grant ON public.tokens USING btree (grant_id);
CREATE INDEX tokens_with_successors ON public.tokens USING btree (used_at) WHERE (sealed_successor IS NOT NULL);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_grant_id_fkey FOREIGN KEY (grant_id) REFERENCES public.grants(id) ON DELETE CASCADE;
